core_sources += files(
  'folded.c',
  'formats.c',
  'graph_data.c',
  'header.c',
  'json.c',
  'layout.c',
  'palette.c',
  'report_json.c',
  'report_text.c',
  'stacks_json.c',
  'summary.c',
  'svg.c',
  'wakers_json.c',
  'wakers_text.c',
  'wording.c',
)


foreach name, inputs : {
  'graph_style': ['web/graph.css'],
  'graph_script': ['web/tree.js', 'web/wording.js', 'web/frames.js', 'web/tooltip.js', 'web/controls.js'],
}
  core_sources += custom_target(name, input: inputs, output: name + '.c',
    command: [embed, name, '@INPUT@'], capture: true)
endforeach
