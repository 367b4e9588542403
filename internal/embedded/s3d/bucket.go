package s3d

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/versity/versitygw/backend"
	"github.com/versity/versitygw/backend/meta"
	"github.com/versity/versitygw/backend/posix"
	"github.com/versity/versitygw/s3err"
	"github.com/versity/versitygw/s3response"

	"github.com/auditfleet/auditfleet/internal/embedded/internal/disk"
)

const (
	// maxWriters bounds the threads that wait for the disk.
	maxWriters = 64
	// syncedFolders is above the number of tasks that write at one time.
	syncedFolders = 4096
)

// draftName matches what a crash can leave while an object is being replaced.
var draftName = regexp.MustCompile(`^\..+\.sgwtmp\.\d+$`)

// bucket serves the operations that blob.Store uses through versitygw's posix
// backend. That backend takes a bucket's name as a path from the working
// directory, and never syncs: bucket gives it an absolute path, and syncs.
type bucket struct {
	backend.BackendUnsupported
	files   *posix.Posix
	path    string
	writers chan struct{}
	synced  *lru.Cache[string, struct{}] // folders whose own path is known to be on disk

	exporting sync.Mutex
	// writing is shared by writes, and guards instant, which is set during an export.
	writing sync.RWMutex
	instant *instant
}

func openBucket(path string) (*bucket, error) {
	drafts := filepath.Join(path, posix.MetaTmpDir)
	if err := errors.Join(os.RemoveAll(drafts), os.RemoveAll(filepath.Join(filepath.Dir(path), keptDir))); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(drafts, 0o700); err != nil {
		return nil, err
	}
	if err := disk.Sync(filepath.Dir(path)); err != nil {
		return nil, err
	}
	opts := posix.PosixOpts{ForceNoObjLockFile: true, DataIntegrityEtag: true, IOBufferSize: 64 << 10}
	opts.SetNewDirPerm(0o700)
	opts.SetNewFilePerm(0o600)
	// posix.New changes to the root that it is given, which is otherwise unused.
	files, err := posix.New(".", meta.NoMeta{}, opts)
	if err != nil { // the working directory is gone or closed to us, so none is lost
		files, err = posix.New("/", meta.NoMeta{}, opts)
	}
	if err != nil {
		return nil, err
	}
	synced, err := lru.New[string, struct{}](syncedFolders)
	return &bucket{files: files, path: path, writers: make(chan struct{}, maxWriters), synced: synced}, err
}

// GetBucketAcl runs before every other operation, so it alone checks the name.
func (b *bucket) GetBucketAcl(_ context.Context, in *s3.GetBucketAclInput) ([]byte, error) {
	if *in.Bucket != bucketName {
		return nil, s3err.GetAPIError(s3err.ErrNoSuchBucket)
	}
	return nil, nil
}

func (b *bucket) GetBucketPolicy(context.Context, string) ([]byte, error) {
	return nil, s3err.GetAPIError(s3err.ErrNoSuchBucketPolicy)
}

func (b *bucket) GetObjectLockConfiguration(context.Context, string) ([]byte, error) {
	return nil, s3err.GetAPIError(s3err.ErrObjectLockConfigurationNotFound)
}

func (b *bucket) PutObject(ctx context.Context, in s3response.PutObjectInput) (s3response.PutObjectOutput, error) {
	b.writers <- struct{}{}
	defer func() { <-b.writers }()
	defer b.change(*in.Key)()
	in.Bucket = &b.path
	out, err := b.files.PutObjectWithPostFunc(ctx, in, func(draft *os.File) error {
		info, err := draft.Stat()
		if err != nil {
			return err
		}
		if in.ContentLength != nil && info.Size() != *in.ContentLength {
			return errors.New("the upload was cut short")
		}
		return draft.Sync() // before it gets its name
	})
	path := filepath.Join(b.path, *in.Key)
	if errors.Is(err, s3err.GetAPIError(s3err.ErrExistingObjectIsDirectory)) {
		// The backend says this of every failure to make a folder or a name. If it
		// is untrue, the client should retry: a delete may have taken the folder.
		if info, statErr := os.Stat(path); statErr != nil || !info.IsDir() {
			err = fmt.Errorf("cannot create %s: is the disk full?", path)
		}
	}
	if err == nil {
		err = b.syncFolder(filepath.Dir(path))
	}
	return out, explain(err)
}

// syncFolder puts dir's entries on disk, and its own entry in each folder above.
func (b *bucket) syncFolder(dir string) error {
	if err := disk.Sync(dir); err != nil {
		return err
	}
	if _, ok := b.synced.Get(dir); ok || dir == b.path {
		return nil
	}
	if err := b.syncFolder(filepath.Dir(dir)); err != nil {
		return err
	}
	b.synced.Add(dir, struct{}{})
	return nil
}

func (b *bucket) GetObject(ctx context.Context, in *s3.GetObjectInput) (*s3.GetObjectOutput, error) {
	in.Bucket = &b.path
	out, err := b.files.GetObject(ctx, in)
	return out, explain(err)
}

func (b *bucket) HeadObject(ctx context.Context, in *s3.HeadObjectInput) (*s3.HeadObjectOutput, error) {
	in.Bucket = &b.path
	out, err := b.files.HeadObject(ctx, in)
	return out, explain(err)
}

func (b *bucket) DeleteObject(ctx context.Context, in *s3.DeleteObjectInput) (*s3.DeleteObjectOutput, error) {
	defer b.change(*in.Key)()
	in.Bucket = &b.path
	out, err := b.files.DeleteObject(ctx, in)
	for dir := filepath.Dir(filepath.Join(b.path, *in.Key)); len(dir) > len(b.path); dir = filepath.Dir(dir) {
		b.synced.Remove(dir) // emptied folders go with the object
	}
	return out, explain(err)
}

func (b *bucket) ListObjectsV2(ctx context.Context, in *s3.ListObjectsV2Input) (s3response.ListObjectsV2Result, error) {
	in.Bucket = &b.path
	out, err := b.files.ListObjectsV2Parametrized(ctx, in, func(bucket string, owner bool) backend.GetObjFunc {
		describe := b.files.FileToObj(bucket, owner)
		return func(path string, entry fs.DirEntry) (s3response.Object, error) {
			if draftName.MatchString(entry.Name()) {
				return s3response.Object{}, backend.ErrSkipObj
			}
			return describe(path, entry)
		}
	})
	out.Name = new(bucketName)
	return out, explain(err)
}

// explain sends a failure's cause to the client. The gateway would print it to
// standard error, and send only "internal error".
func explain(err error) error {
	if known, ok := errors.AsType[s3err.S3Error](err); ok || err == nil {
		return known
	}
	if errors.Is(err, syscall.ENOSPC) {
		return s3err.GetAPIError(s3err.ErrNoSpaceLeftOnDevice)
	}
	return s3err.APIError{Code: "InternalError", Description: err.Error(), HTTPStatusCode: http.StatusInternalServerError}
}
