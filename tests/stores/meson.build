executable('repeat_recording', 'repeat_recording.c', dependencies: core)
