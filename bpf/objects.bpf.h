/* What a descriptor stands for: a file's path, or a socket's peer. This is read as a wait ends,
 * since the program may close the descriptor a moment later. */
#pragma once

#include "bpf/episodes.h"
#include "bpf/machine.bpf.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct qstr {
    const char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct fs_struct {
    struct path root;
};

struct inode {
    unsigned short i_mode;
    unsigned long i_ino;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    void *private_data;
};

struct fdtable {
    unsigned max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct in6_addr {
    __u8 bytes[16];
};

struct sock_common {
    __u32 skc_daddr;
    __u16 skc_dport, skc_num;
    unsigned short skc_family;
    struct in6_addr skc_v6_daddr;
};

struct socket {
    struct sock *sk;
};

struct sockaddr_un {
    char sun_path[108];
};

struct unix_address {
    int len;
    struct sockaddr_un name[1];
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};
#pragma clang attribute pop

enum {
    FILE_TYPE_MASK = 0170000,
    FILE_TYPE_PIPE = 0010000,
    FILE_TYPE_SOCKET = 0140000,
    FAMILY_UNIX = 1,
    FAMILY_INET = 2,
    FAMILY_INET6 = 10,
    MOST_PATH_STEPS = 32,
};

/* A place in the tree of mounts. */
struct path_walk {
    __u64 dentry, mount, root;
};

static __always_inline int object_add_name(struct pd_object *object, __u64 dentry)
{
    __u64 used = object->name_bytes;
    OPAQUE(used);
    if (used >= PD_PATH_BYTES)
        return 0;
    const char *name = BPF_CORE_READ((struct dentry *)dentry, d_name.name);
    long size = bpf_probe_read_kernel_str(object->names + used, PD_NAME_BYTES, name);
    object->name_bytes += size > 0 ? size : 0;
    return size > 0;
}

/* Goes up by one name or one mount. 0 when the walk is over. */
VERIFIED_ONCE int path_step(struct pd_object *object, struct path_walk *walk)
{
    if (!object || !walk)
        return 0;
    struct mount *mount = (struct mount *)walk->mount;
    __u64 outer_mount = (__u64)BPF_CORE_READ(mount, mnt_parent);
    bool is_mount_root = walk->dentry == (__u64)BPF_CORE_READ(mount, mnt.mnt_root);
    if (walk->dentry == walk->root || (is_mount_root && outer_mount == walk->mount)) {
        object->kind = PD_OBJECT_FILE;
        return 0;
    }
    if (is_mount_root) {
        walk->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
        walk->mount = outer_mount;
        return 1;
    }
    __u64 dentry = walk->dentry;
    walk->dentry = (__u64)BPF_CORE_READ((struct dentry *)dentry, d_parent);
    if (walk->dentry == dentry && !object->name_bytes)
        object->kind = PD_OBJECT_TEXT; /* an eventfd or the like, which is in no folder */
    return object_add_name(object, dentry) && walk->dentry != dentry;
}

static __always_inline void unix_socket_describe(struct pd_object *object, struct unix_sock *sock)
{
    if (!bpf_core_type_exists(struct unix_sock))
        return;
    struct unix_address *address = BPF_CORE_READ(sock, addr);
    struct unix_sock *peer = (struct unix_sock *)BPF_CORE_READ(sock, peer);
    if (!address)
        address = BPF_CORE_READ(peer, addr);
    const char *name = (const char *)address + bpf_core_field_offset(address->name);
    __u64 size = BPF_CORE_READ(address, len) - sizeof object->family;
    OPAQUE(size);
    if (address && size < PD_NAME_BYTES &&
        bpf_probe_read_kernel(object->names, size, name + sizeof object->family) == 0)
        object->name_bytes = size;
}

static __always_inline void socket_describe(struct pd_object *object, struct socket *socket)
{
    struct sock_common *sock = (struct sock_common *)BPF_CORE_READ(socket, sk);
    object->kind = PD_OBJECT_SOCKET;
    object->family = BPF_CORE_READ(sock, skc_family);
    object->peer_port = BPF_CORE_READ(sock, skc_dport);
    object->own_port = BPF_CORE_READ(sock, skc_num);
    if (object->family == FAMILY_UNIX)
        unix_socket_describe(object, (struct unix_sock *)sock);
    else if (object->family == FAMILY_INET)
        bpf_core_read(object->peer_address, 4, &sock->skc_daddr);
    else if (object->family == FAMILY_INET6 && bpf_core_field_exists(sock->skc_v6_daddr))
        bpf_core_read(object->peer_address, sizeof object->peer_address, &sock->skc_v6_daddr);
}

/* `task_address` need not be that of a live task: every read may fail. */
VERIFIED_ONCE int object_describe(struct pd_object *object, __u64 task_address, int descriptor)
{
    if (!object)
        return 0;
    object->kind = PD_OBJECT_NONE;
    object->name_bytes = 0;
    struct task_struct *task = (struct task_struct *)task_address;
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = NULL;
    if ((unsigned)descriptor < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor);
    if (!file)
        return 0;
    __u32 type = BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE_MASK;
    object->inode = BPF_CORE_READ(file, f_inode, i_ino);
    if (type == FILE_TYPE_SOCKET) {
        socket_describe(object, BPF_CORE_READ(file, private_data));
        return 0;
    }
    object->kind = PD_OBJECT_CUT_FILE;
    struct path_walk walk = {
        .dentry = (__u64)BPF_CORE_READ(file, f_path.dentry),
        .mount = (__u64)BPF_CORE_READ(file, f_path.mnt) - bpf_core_field_offset(struct mount, mnt),
        .root = (__u64)BPF_CORE_READ(task, fs, root.dentry),
    };
    for (int i = 0; i < MOST_PATH_STEPS && path_step(object, &walk); i++)
        continue;
    if (type == FILE_TYPE_PIPE && object->kind == PD_OBJECT_TEXT)
        object->kind = PD_OBJECT_PIPE;
    return 0;
}
