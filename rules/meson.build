# The first rule that matches wins, so the most particular files come first.
core_sources += custom_target('shipped_rules', output: 'shipped_rules.c', capture: true,
  command: [embed, 'shipped_rules', '@INPUT@'],
  input: [
    'startup.rules',
    'interruptions.rules',
    'postgresql.rules',
    'redis.rules',
    'nginx.rules',
    'jvm.rules',
    'node.rules',
    'go.rules',
    'python.rules',
    'libc.rules',
    'kernel.rules',
    'system_calls.rules',
  ])

# A table for each runtime that --classify knows.
core_sources += custom_target('shipped_classes', output: 'shipped_classes.c', capture: true,
  command: [embed, 'shipped_classes', '@INPUT@'], input: ['v8.classes'])
