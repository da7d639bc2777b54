# scripts/build-site builds docs/ into site/.
site_name: pairnorm-exp
use_directory_urls: false  # so that the site can be read from the disk too
theme:
  name: readthedocs
  highlightjs: false
extra_css: [site.css]
markdown_extensions: [tables, fenced_code]
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Overview: README.md
  - Tutorials:
      - tutorials/first-study.md
      - tutorials/first-predictions.md
  - Guides for research:
      - guides/sweeps.md
      - guides/search.md
      - guides/baselines.md
      - guides/imputation.md
      - guides/plug-ins.md
      - guides/training.md
      - guides/evaluation.md
      - guides/diagnosis.md
      - guides/paper.md
      - guides/long-sweeps.md
      - guides/layer.md
  - Guides for your own data:
      - guides/your-data.md
      - guides/relations.md
      - guides/new-rows.md
      - guides/trust.md
      - guides/estimator.md
      - guides/large-graphs.md
  - Reference:
      - reference/commands.md
      - reference/keys.md
      - reference/python.md
      - reference/plug-ins.md
      - reference/outputs.md
      - reference/protocol.md
      - reference/methods.md
      - reference/data-formats.md
      - reference/relations.md
      - reference/predictions.md
      - reference/resources.md
  - The project:
      - results.md
      - contributing.md
