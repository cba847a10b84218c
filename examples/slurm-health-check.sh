#!/bin/sh
# Slurm's HealthCheckProgram: drains the node when CUDA cannot work on it, and resumes a node that it drained itself.
set -u
PATH=/usr/local/bin:/usr/bin:/bin # slurmd does not set PATH
expected_gpus=8
node=${SLURMD_NODENAME:-$(hostname -s)}

report=$(cuvet doctor --expect-gpus "$expected_gpus")
case $? in
0)
  case $(sinfo --noheader --nodes="$node" --format=%E) in
  cuvet:*) scontrol update nodename="$node" state=resume ;;
  esac
  ;;
1)
  # Do not overwrite a drain reason that an administrator set.
  case $(sinfo --noheader --nodes="$node" --format=%E) in
  none* | cuvet:*)
    scontrol update nodename="$node" state=drain reason="cuvet: $(echo "$report" | grep -m1 '^error' | cut -c1-200)"
    ;;
  esac
  ;;
esac
