package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// stage is where a space mounts its tmpfs, in its own mount namespace. Every
// host has this folder, any user can reach it, and it hides nothing we need.
const stage = "/sys"

// nobody is the real user and group of commands when the worker is root.
// Under root's own id the kernel would ignore the process limit.
const nobody = 65534

func privileged() bool { return os.Geteuid() == 0 }

// giveAway makes the sandbox user the owner of a file that the worker made.
func giveAway(lchown func(name string, uid, gid int) error, name string) error {
	if !privileged() {
		return nil
	}
	return lchown(name, nobody, nobody)
}

// space is a user and mount namespace with one size-capped tmpfs, which holds
// all that a session writes. No process lives in it between commands: only
// these descriptors keep it, so it vanishes with the worker.
type space struct {
	nsenter   string
	user, mnt *os.File
	root      *os.Root // the tmpfs
}

func newSpace(ctx context.Context, nsenter string, diskMB int) (*space, error) {
	// Inodes cost kernel memory that the size does not count.
	options := fmt.Sprintf("size=%dm,nr_inodes=%d,mode=755,nosuid,nodev", diskMB, 1024+128*diskMB)
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", `mount -n -t tmpfs -o "$1" scratch "$2" && echo && read -r _`, "sh", options, stage)
	cmd.Env, cmd.Dir, cmd.SysProcAttr = []string{"PATH=" + systemPath}, "/", newNamespaces()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	hold, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	mounted, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("create a user namespace: %w", err)
	}
	sp := &space{nsenter: nsenter}
	if _, err = io.ReadFull(mounted, make([]byte, 1)); err == nil {
		err = sp.adopt(cmd.Process.Pid)
	}
	_ = hold.Close()
	_ = cmd.Wait() // the shell's read always fails; err has the outcome
	if err != nil {
		sp.close()
		return nil, fmt.Errorf("mount the scratch space: %w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return sp, nil
}

func (sp *space) adopt(pid int) error {
	var errs [3]error
	proc := "/proc/" + strconv.Itoa(pid)
	sp.user, errs[0] = os.Open(proc + "/ns/user")
	sp.mnt, errs[1] = os.Open(proc + "/ns/mnt")
	sp.root, errs[2] = os.OpenRoot(proc + "/root" + stage)
	return errors.Join(errs[:]...)
}

func (sp *space) close() {
	_ = sp.user.Close()
	_ = sp.mnt.Close()
	if sp.root != nil {
		_ = sp.root.Close()
	}
}

// enter prepares a shell script of ours to run in the space, with none of the
// worker's environment. Further ExtraFiles are numbered from 5.
func (sp *space) enter(ctx context.Context, asSandboxUser bool, script string, args ...string) *exec.Cmd {
	argv := []string{"--user=/proc/self/fd/3", "--mount=/proc/self/fd/4", "--preserve-credentials"}
	if asSandboxUser && privileged() {
		argv[2] = "--setuid=" + strconv.Itoa(nobody)
		argv = append(argv, "--setgid="+strconv.Itoa(nobody))
	}
	argv = append(argv, "/bin/sh", "-ec", "exec 3<&- 4<&-\n"+script, "sh")
	cmd := exec.CommandContext(ctx, sp.nsenter, append(argv, args...)...)
	cmd.Env, cmd.Dir = []string{"PATH=" + systemPath}, "/"
	cmd.ExtraFiles = []*os.File{sp.user, sp.mnt}
	return cmd
}

// mountPlan is a list of mounts to make in a space. Paths travel as arguments,
// never as script text.
type mountPlan struct{ steps, args []string }

func (p *mountPlan) arg(value string) string {
	p.args = append(p.args, value)
	return fmt.Sprintf(`"${%d}"`, len(p.args))
}

// bind shows a folder of the worker's, read-only, at a folder of the stage.
func (p *mountPlan) bind(source, at string) {
	p.steps = append(p.steps, "mount -n -o bind,ro,nosuid,nodev "+p.arg(source)+" "+p.arg(filepath.Join(stage, at)))
}

// overlay shows lower, writable, at the stage's folder name. The folders
// name.edits, name.upper and name.work must exist; the first lies over lower.
func (p *mountPlan) overlay(lower, name string) {
	// The options cannot carry every path, so lower is the working directory.
	p.steps = append(p.steps, "cd "+p.arg(lower), fmt.Sprintf(
		"mount -n -t overlay -o userxattr,lowerdir=%[1]s.edits:.,upperdir=%[1]s.upper,workdir=%[1]s.work overlay %[1]s", stage+"/"+name))
}

func (sp *space) mount(ctx context.Context, p *mountPlan) error {
	if out, err := sp.enter(ctx, false, strings.Join(p.steps, "\n"), p.args...).CombinedOutput(); err != nil {
		return fmt.Errorf("mount: %w: %s", err, bytes.TrimSpace(out))
	}
	return nil
}

// full reports whether the tmpfs is out of room or of inodes.
func (sp *space) full() bool {
	dir, err := sp.root.Open(".")
	if err != nil {
		return false
	}
	defer dir.Close()
	var st unix.Statfs_t
	return unix.Fstatfs(int(dir.Fd()), &st) == nil && (st.Bavail == 0 || st.Ffree == 0)
}

// makeDirs creates each folder and its parents for the sandbox user.
func makeDirs(root *os.Root, dirs ...string) error {
	for _, dir := range dirs {
		if info, err := root.Stat(dir); err == nil && info.IsDir() {
			continue
		}
		if dir != "." {
			if err := makeDirs(root, filepath.Dir(dir)); err != nil {
				return err
			}
		}
		if err := root.Mkdir(dir, 0o755); err != nil {
			return err
		}
		if err := giveAway(root.Lchown, dir); err != nil {
			return err
		}
	}
	return nil
}

// putFile writes a new file for the sandbox user. Whatever had the name is
// removed rather than opened: it could be a link or a pipe.
func putFile(root *os.Root, name, content string, mode os.FileMode) error {
	if err := makeDirs(root, filepath.Dir(name)); err != nil {
		return err
	}
	if err := root.Remove(name); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := root.WriteFile(name, []byte(content), mode); err != nil {
		return err
	}
	return giveAway(root.Lchown, name)
}
