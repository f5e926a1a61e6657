command_sources = files(
  'main.c',
  'messages.c',
)
