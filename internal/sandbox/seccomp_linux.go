package sandbox

import (
	"encoding/binary"
	"runtime"

	"golang.org/x/sys/unix"
)

// auditArch is 0 where the filter's layout of arguments is not known to hold.
func auditArch() uint32 {
	return map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
}

// absentCalls fail as they do on a kernel without them, so programs fall back.
func absentCalls() []uint32 {
	return []uint32{
		// The worker's keyrings are inherited, and may hold credentials.
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
		// These hold memory that belongs to no process, unseen by the watchdog.
		unix.SYS_MEMFD_CREATE, sysMemfdSecret, unix.SYS_SHMGET, unix.SYS_MSGGET, unix.SYS_SEMGET,
		// A filter cannot see the arguments of these.
		unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP,
		// These could take over process 1, whose death ends the sandbox.
		unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD,
		// Parts of the kernel that no check needs.
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG, unix.SYS_SETNS,
	}
}

const sysMemfdSecret = 447 // on every architecture that has it

// syscallFilter returns the seccomp program that closes what namespaces leave open.
func syscallFilter() ([]byte, error) {
	const (
		number, arch, arg0, arg1 = 0, 4, 16, 24 // offsets in seccomp_data
		x32Calls                 = 0x40000000
	)
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	jump := func(test uint16, k uint32, skipIfTrue, skipIfFalse uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jt: skipIfTrue, Jf: skipIfFalse}
	}
	fail := func(errno unix.Errno) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}
	}
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}

	program := []unix.SockFilter{
		load(arch), jump(unix.BPF_JEQ, auditArch(), 1, 0), fail(unix.ENOSYS),
		load(number), jump(unix.BPF_JGE, x32Calls, 0, 1), fail(unix.ENOSYS),
	}
	for _, call := range absentCalls() {
		program = append(program, jump(unix.BPF_JEQ, call, 0, 1), fail(unix.ENOSYS))
	}
	refuseIf := func(call, arg uint32, test uint16, k uint32) {
		program = append(program, jump(unix.BPF_JEQ, call, 0, 4), load(arg), jump(test, k, 0, 1), fail(unix.EPERM), allow)
	}
	refuseIf(unix.SYS_CLONE, arg0, unix.BPF_JSET, unix.CLONE_NEWUSER)
	refuseIf(unix.SYS_UNSHARE, arg0, unix.BPF_JSET, unix.CLONE_NEWUSER)
	refuseIf(unix.SYS_PTRACE, arg1, unix.BPF_JEQ, 1)
	// Some families, such as vsock, reach beyond a network namespace.
	program = append(program, jump(unix.BPF_JEQ, unix.SYS_SOCKET, 1, 0), allow, load(arg0))
	for _, family := range []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK} {
		program = append(program, jump(unix.BPF_JEQ, family, 0, 1), allow)
	}
	return binary.Append(nil, binary.NativeEndian, append(program, fail(unix.EAFNOSUPPORT)))
}
