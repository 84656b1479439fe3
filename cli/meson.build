cli_deps = [base_dep, snapshot_dep, collectors_dep, tui_dep]
cli_deps += dependency('inih')
# Only the header: the library is loaded when --listen asks for it.
cli_deps += dependency('libmicrohttpd').partial_dependency(compile_args: true, includes: true)
cli_deps += dependency('dl')

cli_sources = files(
  'call_log.c',
  'census.c',
  'children.c',
  'cmd_attach.c',
  'cmd_demo.c',
  'cmd_diff.c',
  'cmd_doctor.c',
  'cmd_list.c',
  'cmd_merge.c',
  'cmd_report.c',
  'cmd_run.c',
  'cmd_view.c',
  'demo_program.c',
  'jobs.c',
  'launch/capture.c',
  'launch/launch.c',
  'launch/program.c',
  'launch/tracer.c',
  'live/attaching.c',
  'live/dashboard.c',
  'live/holding.c',
  'live/live.c',
  'live/outputs.c',
  'live/pickers.c',
  'live/printing.c',
  'live/reports.c',
  'live/settings.c',
  'log_file.c',
  'message.c',
  'metrics_server.c',
  'notifier.c',
  'options.c',
  'rules/fields.c',
  'rules/ini_file.c',
  'rules/present.c',
  'rules/preset.c',
  'rules/preset_read.c',
  'rules/preset_write.c',
  'rules/profile.c',
  'rules/rule_options.c',
  'rules/spans.c',
  'rules/syntax.c',
  'saver.c',
  'saving.c',
  'signals.c',
  'suggest.c',
  'target.c',
  'terminal.c',
  'viewer.c',
  'watch/hooks.c',
  'watch/limits.c',
  'watch/successor.c',
  'watch/watchdog.c',
)

cli_lib = static_library('cli', cli_sources, dependencies: cli_deps)
cli_dep = declare_dependency(link_with: cli_lib, dependencies: cli_deps)

perfdash_sources = files('main.c')
