"""Makes docs/reference/keys.md from the comments in conf/. scripts/rebuild-docs runs this file.

The comment at the top of a file describes its option. The comment above a key explains that key, for that file and for
every other of its group that has no such comment. If several files explain it, the last one counts.
In config.yaml, a comment that starts with `##` begins a section.
"""

import re
from pathlib import Path
from typing import NamedTuple

import yaml

ROOT = Path(__file__).parents[1]
CONF = ROOT / "conf"
PAGE = ROOT / "docs" / "reference" / "keys.md"

_INTRODUCTION = """\
# Config keys

Set a key as `key=value`, and choose an option of a group as `group=option`. [Commands](commands.md) has the whole
syntax. This page is generated from the files in `conf/`.

`experiment=auto` has further keys, [for large graphs](../guides/large-graphs.md) and
[for relations](relations.md#the-methods).
"""
_GROUPS = {
    "dataset": "The default is `synthetic`. The protocol says [where each dataset comes from](protocol.md#datasets).",
    "model": "The default is `sgc`.",
    "norm": "The default is `pairnorm` for the models `sgc`, `gcn` and `gat`, and `none` for all others. "
    "The protocol has [the formulas](protocol.md#norms).",
    "impute": "A filling replaces the features that are missing. The default is `zero`.",
    "missing_pattern": "A pattern says what is hidden at `missing_rate` p. The default is `outside_train`.",
}
_METHODS = "A method is a model, a norm, a filling and some settings under one name. By default, none is chosen."
_EXPERIMENTS = "An experiment is a preset for a whole sweep. By default, none is chosen."
_IN_A_SPACE = re.compile(r"(model\.|norm\.)?space\.")
_NOT_FOR_USERS = {"_target_", "defaults", "ignores", "in_sgc", "name", "recipe", "same_as"}
_PAGE_IN_A_COMMENT = re.compile(r"docs/(?P<path>\S+\.md)(?P<anchor>#[\w-]+)?")


class Key(NamedTuple):
    name: str  # with its parents, such as train.lr
    value: str  # as it is written
    comment: str
    section: str


def keys_in(path, group=None):
    """Returns the keys of a YAML file that hold a value, outside its search space."""
    return [key for key in _all_keys_in(path, group) if not _IN_A_SPACE.match(key.name)]


def _all_keys_in(path, group):
    text = path.read_text("utf-8")
    lines = text.splitlines()

    def walk(mapping, parents):
        for key, value in mapping.value:
            name = f"{parents}{key.value}"
            if isinstance(value, yaml.MappingNode) and value.value:
                yield from walk(value, f"{name}.")
                continue
            above = lines[: key.start_mark.line]
            sections = [line.removeprefix("## ") for line in above if line.startswith("## ")]
            written = " ".join(text[value.start_mark.index : value.end_mark.index].split())
            yield Key(name, written, _last_comment(above), section=sections[-1] if sections else "")

    is_inside_group = group and not text.startswith("# @package _global_")
    return list(walk(yaml.compose(text), f"{group}." if is_inside_group else ""))


def _last_comment(lines):
    """Returns the comment with which these lines end, as one line."""
    comment = []
    for line in reversed(lines):
        if not line.lstrip().startswith("# "):
            break
        comment.insert(0, line.lstrip().removeprefix("# "))
    return " ".join(comment)


def _description(path):
    """Returns the comment at the top of a file, without Hydra's header and without the command that runs it."""
    top = re.match(r"(#.*\n)*", path.read_text("utf-8"))[0].splitlines()
    description = _last_comment([line for line in top if not line.startswith(("# @package", "# pairnorm "))])
    assert description, f"{path} does not say what it is."
    return _with_links(description)


def _with_links(comment):
    def link(match):
        title = (ROOT / "docs" / match["path"]).read_text("utf-8").splitlines()[0].removeprefix("# ")
        return f"[{title}](../{match['path']}{match['anchor'] or ''})"

    return _PAGE_IN_A_COMMENT.sub(link, comment)


def _table(header, rows):
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])


def _value_text(key):
    if key.value == "???":
        return "required"
    if key.value.startswith("https:"):
        return "its source"
    if key.value.startswith("${") and not key.name.startswith("hydra."):
        return "computed"
    return f"`{key.value}`"


def _is_for_users(key):
    return key.name.split(".", 1)[-1] not in _NOT_FOR_USERS


def _settings_text(keys):
    return ", ".join(f"`{key.name}={key.value.replace(', ', ',')}`" for key in keys if "${" not in key.value)


def _common_sections(common):
    for section in dict.fromkeys(key.section for key in common):
        rows = []
        for key in common:
            assert key.comment, f"config.yaml does not explain {key.name}."
            if key.section == section:
                rows.append([f"`{key.name}`", _value_text(key), _with_links(key.comment)])
        yield f"## {section}\n\n{_table(['key', 'default', 'meaning'], rows)}"


def _group_section(group, common_names):
    """Returns a table of the group's options, and one of the keys that only some of those have."""
    option_rows = []
    own_keys = {}  # by option
    for path in sorted((CONF / group).glob("*.yaml")):
        keys = list(filter(_is_for_users, keys_in(path, group)))
        changed = [key for key in keys if key.name in common_names]
        option_rows.append([f"`{path.stem}`", _description(path), _settings_text(changed)])
        own_keys[path.stem] = [key for key in keys if key.name not in common_names]
    options = _table([f"`{group}=`", "what it is", "it also sets"], option_rows)
    if not any(changed for _, _, changed in option_rows):
        options = _table([f"`{group}=`", "what it is"], [row[:2] for row in option_rows])
    return f"## {group}\n\n{_GROUPS[group]}\n\n{options}\n{_own_keys_table(own_keys)}"


def _own_keys_table(own_keys):
    """Returns a row for each key and meaning, with the options that have it, grouped by their default."""
    comments = {}  # a key without a comment of its own gets the first that another option has
    for keys in own_keys.values():
        comments = {key.name: key.comment for key in keys if key.comment} | comments
    options_by_default = {}  # by name and meaning
    for option, keys in own_keys.items():
        for key in keys:
            assert key.name in comments, f"No file explains {key.name}."
            defaults = options_by_default.setdefault((key.name, key.comment or comments[key.name]), {})
            defaults.setdefault(_value_text(key), []).append(option)
    rows = []
    for (name, meaning), defaults in sorted(options_by_default.items()):
        texts = [f"{value} for {', '.join(options)}" for value, options in defaults.items()]
        rows.append([f"`{name}`", "; ".join(texts), _with_links(meaning)])
    return _table(["key", "default", "meaning"], rows)


def _method_section():
    rows = []
    for path in sorted((CONF / "method").glob("*.yaml")):
        parts = []
        for entry in yaml.safe_load(path.read_text("utf-8"))["defaults"]:
            [(group, option)] = entry.items() if isinstance(entry, dict) else [("method", entry)]
            if group != "override /recipes":
                parts.append(f"`{group.removeprefix('override /')}={option}`")
        keys = list(filter(_is_for_users, keys_in(path)))
        settings = _settings_text(keys)
        if any("${" in key.value for key in keys):  # the values are computed, so the file has to describe them
            settings = _description(path)
        rows.append([f"`{path.stem}`", ", ".join(parts), settings])
    return f"## method\n\n{_METHODS}\n\n{_table(['`method=`', 'is made of', 'with these settings'], rows)}"


def _experiment_section():
    rows = [[f"`{path.stem}`", _description(path)] for path in sorted((CONF / "experiment").glob("*.yaml"))]
    return f"## experiment\n\n{_EXPERIMENTS}\n\n{_table(['`experiment=`', 'what it runs'], rows)}"


def _spaces_section():
    rows = []
    for group in ("model", "norm", "method"):
        for path in sorted((CONF / group).glob("*.yaml")):
            keys = [key for key in _all_keys_in(path, group) if _IN_A_SPACE.match(key.name)]
            if keys:
                ranges = ", ".join(f"`{_IN_A_SPACE.sub('', key.name)}: {key.value}`" for key in keys)
                source = re.search(r"# The ranges for `tune`\. (.*)", path.read_text("utf-8"))[1]
                rows.append([f"`{group}={path.stem}`", ranges, source])
    introduction = "[`tune`](../guides/search.md) draws these beside the depth and the ranges of `shared_space`."
    return f"## Search spaces\n\n{introduction}\n\n{_table(['option', 'ranges', 'source'], rows)}"


def page_text():
    common = [key for key in keys_in(CONF / "config.yaml") if key.name != "defaults"]
    groups = [_group_section(group, {key.name for key in common}) for group in _GROUPS]
    presets = [_method_section(), _experiment_section(), _spaces_section()]
    return "\n".join([_INTRODUCTION, *_common_sections(common), *groups, *presets])


if __name__ == "__main__":
    PAGE.write_text(page_text(), "utf-8")
