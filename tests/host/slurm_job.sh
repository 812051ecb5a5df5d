#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#
# The batch script of slurm_test: a step with a fault, a healthy one, and one that hangs until the
# job is cancelled. Each rank leaves its pid in STEP.RANK/pid.
#SBATCH --ntasks=8 --output=job.out
set -u
export PATH=$PWD/.local/bin:$PATH XDG_CACHE_HOME=$PWD/.cache
ulimit -c 0

# As on real nodes, the nearest GPU does not have the rank's number.
cat >select_gpu <<'END'
#!/bin/bash
nearest=(4 5 2 3 6 7 0 1)
export HIP_VISIBLE_DEVICES=${nearest[SLURM_LOCALID]}
exec "$@"
END

# program RANK COMMAND...: that rank runs COMMAND once the others have used their GPUs and wait.
cat >program <<'END'
#!/bin/bash
own=$SLURM_STEP_ID.$SLURM_PROCID
mkdir "$own"
echo $$ >"$own/pid"
exec >"$own/app.out"
[ "$1" != none ] || exec launch --launches 20 --no-copies
[ "$1" = "$SLURM_PROCID" ] || exec launch --gate "$own"
until ready=("$SLURM_STEP_ID".*/ready) && [ ${#ready[@]} = $((SLURM_NTASKS - 1)) ]; do
	sleep 0.1
done
exec "${@:2}"
END
chmod +x select_gpu program

srun --kill-on-bad-exit=1 ./select_gpu gputrace record --level faults --only-on-fault -- \
	./program "$FAULTING_RANK" solver
echo $? >0.status
gputrace explain --json out.*.bin >0.json

srun --kill-on-bad-exit=1 ./select_gpu gputrace record -- ./program none
echo $? >1.status

{
	until grep -qs '"hung"' "2.$HANGING_RANK/app.out"; do
		sleep 0.1
	done
	sleep 2
	scancel "$SLURM_JOB_ID"
} &
srun --kill-on-bad-exit=1 ./select_gpu gputrace record --level faults --only-on-fault -- \
	./program "$HANGING_RANK" faults --case hang_kernel
