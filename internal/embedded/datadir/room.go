package datadir

import (
	"fmt"
	"syscall"
)

// minRoom lets the calls in flight be saved, and the stores close.
const minRoom = 16 << 20

// CheckRoom fails when the folder's disk is full, or nearly so.
func (d *Dir) CheckRoom() error {
	var disk syscall.Statfs_t
	if syscall.Statfs(d.path, &disk) != nil || disk.Blocks == 0 || disk.Bavail*uint64(disk.Bsize) >= minRoom {
		return nil // some file systems report no size
	}
	return fmt.Errorf("the disk that holds %s is full (under %d MiB is free): make room, and the work goes on from where it stopped", d.path, minRoom>>20)
}
