clang = find_program(get_option('bpf_clang'))
# Ubuntu's bpftool on the path is a wrapper that wants the running kernel's tools. Any version does.
ubuntu_bpftools = run_command('sh', '-c', 'ls /usr/lib/linux-tools/*/bpftool', check: false)
bpftool = find_program(ubuntu_bpftools.stdout().split(), 'bpftool', '/usr/sbin/bpftool')
libbpf = dependency('libbpf', version: '>= 1.1')

# The BPF target has no system headers of its own, so it borrows the host's <asm/types.h>.
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
bpf_flags = [
  '-target', 'bpf', '-mcpu=v3', '-std=gnu17', '-O2', '-g', '-Wall', '-Wextra',
  '-Wno-unused-parameter', '-D__TARGET_ARCH_x86',
  '-I' + meson.project_source_root(),
  '-idirafter', '/usr/include' / multiarch,
  '-idirafter', libbpf.get_variable('includedir'),
  '-fdebug-prefix-map=@0@=.'.format(meson.project_source_root()),
]
if get_option('werror')
  bpf_flags += '-Werror'
endif

# NAME.bpf.c becomes "bpf/NAME.skel.h", with a struct NAME_bpf.
bpf_programs = [
  'registers',
  'probes',
  'stops',
]

bpf_skeletons = []
foreach name : bpf_programs
  compiled = custom_target(
    input: name + '.bpf.c',
    output: name + '.debug.o',
    depfile: name + '.d',
    command: [clang, bpf_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
  # Linking drops the DWARF and keeps the BTF.
  linked = custom_target(
    input: compiled,
    output: name + '.bpf.o',
    command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
  )
  bpf_skeletons += custom_target(
    input: linked,
    output: name + '.skel.h',
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name + '_bpf'],
    capture: true,
  )
endforeach

clang_version = run_command(clang, '-dumpversion', check: true).stdout().strip()
bpf_compiler = configure_file(
  output: 'compiler.h',
  configuration: {'BPF_COMPILER': '"clang @0@"'.format(clang_version)},
)

bpf_dep = declare_dependency(sources: [bpf_skeletons, bpf_compiler], dependencies: libbpf)
