core_sources += files(
  'coarsener.c', 'ended_threads.c', 'merge.c', 'merge_plan.c', 'rotation.c', 'slice.c')
