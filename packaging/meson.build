datadir = get_option('datadir')
docdir = datadir / 'doc' / 'perfdash'

# The pages link to ../contrib/, so the two folders stay side by side.
install_data('../README.md', install_dir: docdir)
install_subdir('../docs', install_dir: docdir)
install_data('../CHANGELOG.md', install_dir: docdir)
install_subdir('../contrib', install_dir: docdir)

generated = {
  'perfdash.1': ['perfdash.1.in', get_option('mandir') / 'man1'],
  'perfdash': ['completion.bash.in', datadir / 'bash-completion' / 'completions'],
  '_perfdash': ['completion.zsh.in', datadir / 'zsh' / get_option('zsh_functions')],
}

generate = find_program('generate.py')
if meson.can_run_host_binaries()
  foreach name, places : generated
    custom_target(
      'packaging-' + name,
      input: places[0],
      output: name,
      command: [
        generate,
        perfdash,
        '@INPUT@',
        'VERSION=' + meson.project_version(),
        'PREFIX_DATADIR=' + get_option('prefix') / datadir,
        'THEMES=' + ' '.join(theme_names),
        'PRESETS=' + ' '.join(preset_names),
      ],
      capture: true,
      install: true,
      install_dir: places[1],
      install_mode: 'rw-r--r--',
    )
  endforeach
endif
