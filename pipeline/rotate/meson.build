core_sources += files(
  'coarsener.c', 'ended_threads.c', 'merge.c', 'merge_plan.c', 'rotation.c', 'slice.c')
core_sources += files(
  'helper_process.c', 'overview_sums.c', 'overviews.c', 'packed_sums.c')
