/* The few kernel types that the program reads. CO-RE finds each field in the running kernel. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint8_t __u8;
typedef uint16_t __u16, __be16;
typedef uint32_t __u32, __be32, __wsum;
typedef uint64_t __u64;
typedef int32_t __s32;
typedef int64_t __s64;

enum {
    BPF_MAP_TYPE_HASH = 1,
    BPF_MAP_TYPE_ARRAY = 2,
    BPF_MAP_TYPE_PERF_EVENT_ARRAY = 4,
    BPF_MAP_TYPE_PERCPU_ARRAY = 6,
    BPF_MAP_TYPE_RINGBUF = 27,
    BPF_MAP_TYPE_TASK_STORAGE = 29,
    BPF_ANY = 0,
    BPF_NOEXIST = 1,
    BPF_F_NO_PREALLOC = 1,
    BPF_LOCAL_STORAGE_GET_F_CREATE = 1,
    BPF_F_USER_STACK = 1 << 8,
    BPF_RB_NO_WAKEUP = 1,
    BPF_RB_FORCE_WAKEUP = 2,
    BPF_RB_AVAIL_DATA = 0,
    PERF_TYPE_SOFTWARE = 1,
    PERF_COUNT_SW_TASK_CLOCK = 1,
};
#define BPF_F_CURRENT_CPU 0xffffffffULL

enum {
    TASK_INTERRUPTIBLE = 0x1,
    TASK_STOPPED_OR_TRACED = 0x4 | 0x8,
    TASK_PARKED = 0x40,
    TASK_DEAD = 0x80,
    TASK_WAKING = 0x200,
    TASK_NOLOAD = 0x400,
    PF_EXITING = 0x4,
    PF_IO_WORKER = 0x10,
    PF_KTHREAD = 0x200000,
};

enum bpf_func_id {
    BPF_FUNC_task_pt_regs,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
    int nr;
    void *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct sched_entity {
    uint64_t sum_exec_runtime;
};

struct sched_info {
    unsigned long pcount;
};

struct kernfs_node {
    uint64_t id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup_root {
    int hierarchy_id;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
    struct cgroup_root *root;
};

struct list_head {
    struct list_head *next;
};

struct cgrp_cset_link {
    struct cgroup *cgrp;
    struct list_head cgrp_link;
};

struct css_set {
    struct list_head cgrp_links;
};

struct mm_struct {
    unsigned long start_stack;
    struct file *exe_file;
};

struct vm_struct {
    unsigned long size;
    unsigned int nr_pages;
};

/* Only its size is needed. */
struct pt_regs {
    unsigned long unused;
};

struct task_struct {
    unsigned int __state, flags;
    int pid, tgid;
    unsigned in_iowait : 1;
    struct sched_entity se;
    struct sched_info sched_info;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct css_set *cgroups;
    struct mm_struct *mm;
    struct files_struct *files;
    unsigned long sas_ss_sp, sas_ss_size;
    uint64_t start_time;
    struct bpf_local_storage *bpf_storage;
    void *stack;
    struct vm_struct *stack_vm_area;
};

struct task_struct___before_5_14 {
    long state;
};

struct thread_struct___x86 {
    unsigned long fsbase;
};

struct task_struct___x86 {
    struct thread_struct___x86 thread;
};

struct thread_struct___arm64 {
    struct {
        unsigned long tp_value;
    } uw;
};

struct task_struct___arm64 {
    struct thread_struct___arm64 thread;
};

/* Its width has changed between kernels, and a kernel for one CPU lacks it. */
struct task_struct___smp {
    int on_cpu;
};

struct bpf_perf_event_data {
    uint64_t sample_period;
};

struct perf_event_attr {
    uint32_t type;
    uint64_t config;
};

struct hw_perf_event {
    uint64_t sample_period;
};

typedef struct {
    int64_t unused;
} local64_t;

struct perf_event {
    local64_t count;
    struct perf_event_attr attr;
    struct hw_perf_event hw;
    struct perf_event *parent;
    uint64_t id;
};

/* What a perf event's context really points to. */
struct bpf_perf_event_data_kern {
    struct pt_regs *regs;
    struct perf_event *event;
};

struct hlist_node {
    struct hlist_node *next;
};

struct hlist_head {
    struct hlist_node *first;
};

struct super_block {
    uint32_t s_dev;
};

struct inode {
    unsigned short i_mode;
    unsigned long i_ino;
    struct hlist_head i_dentry;
    struct {
        int counter;
    } i_writecount;
};

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct qstr d_name;
    struct inode *d_inode;
    struct hlist_node d_alias;
    struct dentry *d_parent;
    struct super_block *d_sb;
};

struct path {
    struct dentry *dentry;
};

struct file {
    struct path f_path;
};

struct fdtable {
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

/* Older kernels have d_alias in a union of this name. */
struct dentry___in_union {
    union {
        struct hlist_node d_alias;
    } d_u;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
