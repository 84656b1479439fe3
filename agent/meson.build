recorder_sources = files('recorder.c', 'slots.c', 'spans.c', 'tally.c', 'tasks.c', 'values.c')
agent_sources = recorder_sources + files(
  'server.c',
  'dotnet/bodies.c',
  'dotnet/modules.c',
  'dotnet/profiler.c',
  'dotnet/stubs.c',
)
agent_headers = files(
  'pools.h',
  'protocol.h',
  'recorder.h',
  'recording.h',
  'server.h',
  'slots.h',
  'spans.h',
  'tally.h',
  'tasks.h',
  'values.h',
  'dotnet/bodies.h',
  'dotnet/clr.h',
  'dotnet/modules.h',
  'dotnet/requests.h',
  'dotnet/stubs.h',
)

# It runs in other people's processes, so it gets none of this build's options, such as sanitizers.
# It names no C library and no symbol versions, so it takes its few functions from glibc or musl,
# whichever is there.
agent_library = custom_target(
  input: agent_sources,
  output: 'perfdash-agent.so',
  depend_files: agent_headers,
  command: [
    cc.cmd_array(), '-std=gnu17', '-O2', '-Wall', '-Wextra', '-Wshadow',
    get_option('werror') ? ['-Werror'] : [],
    '-D_GNU_SOURCE', '-U_FORTIFY_SOURCE', '-I' + meson.project_source_root(),
    '-fPIC', '-fvisibility=hidden', '-fno-omit-frame-pointer', '-fno-optimize-sibling-calls',
    '-fno-strict-aliasing', '-shared', '-nostdlib', '-Wl,-z,now,-z,noexecstack',
    '@INPUT@', '-o', '@OUTPUT@',
  ],
)

shipped_agent = custom_target(
  input: agent_library,
  output: 'shipped_agent.h',
  command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'],
  capture: true,
)
