/* For --program: whether an exec is of that file, or of another that has taken its place. */
#pragma once

#include "state.h"

static __always_inline struct bpf_program_file describe_file(struct file *file)
{
    struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
    struct bpf_program_file found = {BPF_CORE_READ(dentry, d_sb, s_dev),
                                     BPF_CORE_READ(dentry, d_inode, i_ino),
                                     BPF_CORE_READ(dentry, d_parent, d_inode, i_ino)};
    bpf_probe_read_kernel_str(found.name, sizeof(found.name), BPF_CORE_READ(dentry, d_name.name));
    return found;
}

/* The numbers that stat gives are not always the kernel's own, as on btrfs and overlayfs. */
static __always_inline void learn_program(struct task_struct *recorder)
{
    struct file *file = 0;
    bpf_probe_read_kernel(&file, sizeof(void *),
                          BPF_CORE_READ(recorder, files, fdt, fd) + settings.program_descriptor);
    settings.program_descriptor = 0;
    if (file)
        settings.program = describe_file(file);
}

static __always_inline bool runs_program(struct task_struct *task)
{
    if (!settings.program.name[0])
        return false;
    struct bpf_program_file found = describe_file(BPF_CORE_READ(task, mm, exe_file));
    uint64_t other_place = found.folder_inode ^ settings.program.folder_inode;
#pragma unroll
    for (unsigned i = 0; i < sizeof(found.name) / sizeof(found.name[0]); i++)
        other_place |= found.name[i] ^ settings.program.name[i];
    return found.device == settings.program.device &&
           (found.inode == settings.program.inode || !other_place);
}
