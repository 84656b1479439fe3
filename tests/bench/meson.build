executable(
  'empty-probes',
  'empty_probes.c',
  dependencies: [base_dep, collectors_dep],
  build_by_default: false,
)

# Built as a distribution would build a server, whatever the options of this build.
foreach protection : ['none', 'full']
  executable(
    'shapes-' + protection,
    'shapes.c',
    c_args: ['-fcf-protection=' + protection],
    include_directories: root_include,
    dependencies: threads,
    override_options: ['optimization=2', 'b_sanitize=none', 'b_lto=false'],
    build_by_default: false,
  )
endforeach

foreach source : ['ping_pong.c', '../targets/busy.c', '../targets/bursts.c', '../targets/long_tail.c']
  executable(
    source.split('/')[-1].split('.')[0],
    source,
    c_args: ['-Wno-missing-prototypes'],
    include_directories: root_include,
    dependencies: threads,
    override_options: ['optimization=2', 'b_sanitize=none', 'b_lto=false'],
    build_by_default: false,
  )
endforeach
