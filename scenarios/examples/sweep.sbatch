#!/bin/sh
# A sweep as a Slurm job array: sbatch sweep.sbatch SCENARIO FOLDER. Submit it again to resume.
#SBATCH --array=0-3
#SBATCH --cpus-per-task=1
exec "${PODSIM:-podsim}" sweep "$1" --shard auto -j "$SLURM_CPUS_PER_TASK" -o "$2"
