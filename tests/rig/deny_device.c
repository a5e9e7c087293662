// deny_device CGROUP MAJOR MINOR: closes one device to a version 2 cgroup, by a BPF program as schedulers do.
#include <fcntl.h>
#include <linux/bpf.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char** argv) {
    if (argc != 4) return 2;
    const struct bpf_insn program[] = {
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 1},
        {BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, major), 0},
        {BPF_JMP | BPF_JNE | BPF_K, BPF_REG_2, 0, 3, atoi(argv[2])},
        {BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, minor), 0},
        {BPF_JMP | BPF_JNE | BPF_K, BPF_REG_2, 0, 1, atoi(argv[3])},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };
    static union bpf_attr load;
    load.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    load.insns = (uintptr_t)program;
    load.insn_cnt = sizeof program / sizeof program[0];
    load.license = (uintptr_t) "Apache-2.0";
    static union bpf_attr attach;
    attach.attach_bpf_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    attach.target_fd = open(argv[1], O_RDONLY | O_DIRECTORY);
    attach.attach_type = BPF_CGROUP_DEVICE;
    if (syscall(SYS_bpf, BPF_PROG_ATTACH, &attach, sizeof attach) == 0) return 0;
    perror("deny_device");
    return 1;
}
