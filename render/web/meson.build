# SVG has no module scripts, so each output gets its files joined into one, in this order.
flamegraph_scripts = files('flamegraph/layout.js', 'flamegraph/colours.js', 'flamegraph/drawing.js',
  'flamegraph/wording.js', 'flamegraph/elements.js', 'flamegraph/tooltip.js',
  'flamegraph/search.js', 'flamegraph/neighbours.js')
svg_scripts = files('svg/tree.js', 'svg/wording.js', 'svg/frames.js', 'svg/tooltip.js', 'svg/header.js',
  'svg/controls.js')
page_scripts = []
foreach name : ['data', 'words', 'dom', 'colours', 'view', 'sums', 'frames', 'graph', 'functions',
  'map', 'length_map', 'cpu_map', 'thread_map', 'request_map', 'request_timeline',
  'stalls', 'annotations', 'header', 'history', 'main']
  page_scripts += files('page' / name + '.js')
endforeach

foreach name, inputs : {
  'graph_style': ['svg/graph.css'],
  'graph_script': flamegraph_scripts + svg_scripts,
  'viewer_markup': ['page/page.html'],
  'viewer_style': ['page/page.css'],
  'viewer_script': flamegraph_scripts + page_scripts,
}
  core_sources += custom_target(name, input: inputs, output: name + '.c',
    command: [embed, name, '@INPUT@'], capture: true)
endforeach
