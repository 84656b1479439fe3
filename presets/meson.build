# The picker offers them in this order.
preset_names = [
  'postgresql',
  'redis',
  'mariadb',
  'python',
  'aspnet',
  'dotnet',
  'go-http',
  'go',
  'jvm',
  'exceptions',
  'malloc',
  'io',
  'locks',
]

preset_entries = []
foreach name : preset_names
  text = import('fs').read(name + '.ini')
  text = text.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
  preset_entries += '{"@0@", "@1@"}'.format(name, text)
  install_data(name + '.ini', install_dir: get_option('datadir') / 'perfdash' / 'presets')
endforeach

configure_file(
  output: 'shipped_presets.h',
  configuration: {'SHIPPED_PRESETS': ', '.join(preset_entries)},
)
