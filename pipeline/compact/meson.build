core_sources += files(
  'batch_sums.c',
  'compactor.c',
  'downsampler.c',
  'ended_threads.c',
  'long_batches.c',
  'merge.c',
  'merge_plan.c',
  'resample.c',
  'rollup_plan.c',
  'slice_thinning.c',
  'thread_sums.c',
)
