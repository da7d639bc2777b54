# pairnorm experiment=table1 hydra/launcher=slurm hydra.launcher.partition=NAME
# submitit_slurm with resources that fit one job. Needs the `slurm` extra.
defaults:
  - submitit_slurm

cpus_per_task: 2
mem_gb: 5  # unless memory_gb is set, a job that needs more is refused
timeout_min: 240
max_num_timeout: 20  # a job that runs out of time is requeued, and resumes from the store
array_parallelism: 64
