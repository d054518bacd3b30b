/** What ordinary programs need. Mounts, namespaces, keyrings, BPF, io_uring, perf and modules are not in it. */
const allowed = `
  read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile splice tee vmsplice
  copy_file_range open openat openat2 creat close close_range dup dup2 dup3 pipe pipe2 fcntl flock ioctl
  stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 getdents getdents64 readlink readlinkat
  getcwd chdir fchdir mkdir mkdirat rmdir mknod mknodat link linkat symlink symlinkat unlink unlinkat
  rename renameat renameat2 chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat umask
  utime utimes utimensat futimesat truncate ftruncate fallocate fadvise64 readahead cachestat
  fsync fdatasync sync syncfs sync_file_range getxattr lgetxattr fgetxattr setxattr lsetxattr fsetxattr
  listxattr llistxattr flistxattr removexattr lremovexattr fremovexattr
  inotify_init inotify_init1 inotify_add_watch inotify_rm_watch io_setup io_destroy io_submit io_cancel io_getevents
  poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
  eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_settime timerfd_gettime
  brk mmap munmap mremap mprotect madvise mincore msync mlock mlock2 munlock mlockall munlockall memfd_create
  membarrier mseal pkey_alloc pkey_free pkey_mprotect map_shadow_stack get_mempolicy
  fork vfork execve execveat exit exit_group wait4 waitid kill tkill tgkill pidfd_open pidfd_send_signal
  ptrace process_vm_readv process_vm_writev prctl arch_prctl personality seccomp capget capset
  landlock_create_ruleset landlock_add_rule landlock_restrict_self
  getpid getppid gettid getpgid getpgrp getsid setpgid setsid set_tid_address set_robust_list get_robust_list rseq
  futex futex_waitv futex_wake futex_wait futex_requeue restart_syscall
  getuid geteuid getgid getegid getresuid getresgid getgroups
  setuid setgid setreuid setregid setresuid setresgid setgroups setfsuid setfsgid
  rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait rt_sigqueueinfo
  rt_tgsigqueueinfo sigaltstack pause alarm getitimer setitimer nanosleep clock_nanosleep
  timer_create timer_settime timer_gettime timer_getoverrun timer_delete time times gettimeofday clock_gettime clock_getres
  sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam sched_getscheduler sched_setscheduler
  sched_getattr sched_setattr sched_get_priority_max sched_get_priority_min sched_rr_get_interval getcpu
  getpriority setpriority ioprio_get ioprio_set getrlimit getrusage sysinfo uname getrandom
  socketpair bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt
  sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg
  shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl
  mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr
`;

const ENOSYS = 38;
const EPERM = 1;
const EAFNOSUPPORT = 97;
const RLIMIT_LOCKS = 10;
/** CLONE_NEWNS, NEWCGROUP, NEWUTS, NEWIPC, NEWUSER, NEWPID and NEWNET. */
const namespaceFlags = 0x7e020000;
/** Unix, IPv4, IPv6 and netlink. Others, vsock above all, are not confined by a network namespace. */
const socketFamilies = [1, 2, 10, 16];

type Condition = { index: number; op: string; value: number; valueTwo?: number };
const is = (index: number, op: "EQ" | "LT" | "GT", value: number): Condition => ({
  index,
  op: `SCMP_CMP_${op}`,
  value,
});
const allow = (name: string, ...args: Condition[]) => ({ names: [name], action: "SCMP_ACT_ALLOW", args });
const fail = (errnoRet: number, name: string, ...args: Condition[]) => ({
  names: [name],
  action: "SCMP_ACT_ERRNO",
  errnoRet,
  args,
});

/** RLIMIT_LOCKS tags a job's processes, so it can be read but not set. The other limits are 0 to 15. */
const otherLimits = (name: string, index: number) => [
  allow(name, is(index, "LT", RLIMIT_LOCKS)),
  ...[11, 12, 13, 14, 15].map((limit) => allow(name, is(index, "EQ", limit))),
];

/** What is not listed fails with ENOSYS, so that programs fall back as on an older kernel: clone3 to clone, say. */
export const seccompProfile = {
  defaultAction: "SCMP_ACT_ERRNO",
  defaultErrnoRet: ENOSYS,
  // Without this, older kernels slow a filtered process down with a Spectre mitigation.
  flags: ["SECCOMP_FILTER_FLAG_SPEC_ALLOW"],
  syscalls: [
    { names: allowed.trim().split(/\s+/), action: "SCMP_ACT_ALLOW" },
    allow("clone", { index: 0, op: "SCMP_CMP_MASKED_EQ", value: namespaceFlags, valueTwo: 0 }),
    ...socketFamilies.map((family) => allow("socket", is(0, "EQ", family))),
    fail(EAFNOSUPPORT, "socket", is(0, "GT", Math.max(...socketFamilies))),
    ...otherLimits("setrlimit", 0),
    ...otherLimits("prlimit64", 1),
    allow("prlimit64", is(1, "EQ", RLIMIT_LOCKS), is(2, "EQ", 0)),
    // pam_limits sets every limit, and su gives up if one fails. So an attempt succeeds, and changes nothing.
    fail(0, "setrlimit", is(0, "EQ", RLIMIT_LOCKS)),
    fail(0, "prlimit64", is(1, "EQ", RLIMIT_LOCKS), is(2, "GT", 0)),
    ...["unshare", "setns", "mount", "umount2", "chroot", "sethostname"].map((name) => fail(EPERM, name)),
  ],
};
