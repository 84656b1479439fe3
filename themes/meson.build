# The first is the default; the T key goes through them in this order.
theme_names = [
  'default',
  'terminal',
  'light',
  'ember',
  'forest',
  'high-contrast',
  'colorblind',
  'monochrome',
]

theme_entries = []
foreach name : theme_names
  text = import('fs').read(name + '.theme').replace('"', '\\"').replace('\n', '\\n')
  theme_entries += '{"@0@", "@1@"}'.format(name, text)
  install_data(name + '.theme', install_dir: get_option('datadir') / 'perfdash' / 'themes')
endforeach

configure_file(
  output: 'shipped_themes.h',
  configuration: {
    'SHIPPED_THEMES': ', '.join(theme_entries),
    'SHIPPED_THEME_NAMES': '"@0@"'.format(', '.join(theme_names)),
  },
)
