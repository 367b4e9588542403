package blob

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// maxJSON bounds what one object may expand to. Workers write some of the
// objects that the coordinator reads, and must not be able to exhaust it.
const maxJSON = 512 << 20

// ErrCorrupt says that an object exists but is not what PutJSON would write
// for the type asked for. Trying again will not help.
var ErrCorrupt = errors.New("object is damaged")

var (
	encoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20))
	})
	decoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxJSON))
	})
)

// PutJSON stores v as zstd-compressed JSON.
func PutJSON[T any](ctx context.Context, s *Store, key string, v T) error {
	data, err := json.Marshal(v)
	if err != nil {
		return fmt.Errorf("encode %q: %w", key, err)
	}
	if len(data) > maxJSON {
		return fmt.Errorf("encode %q: %d bytes of JSON is over the limit of %d", key, len(data), maxJSON)
	}
	enc, err := encoder()
	if err != nil {
		return err
	}
	return s.Put(ctx, key, enc.EncodeAll(data, nil))
}

// GetJSON reads what PutJSON stored. Its error can be ErrNotFound or ErrCorrupt.
func GetJSON[T any](ctx context.Context, s *Store, key string) (T, error) {
	var v, zero T
	dec, err := decoder()
	if err != nil {
		return zero, err
	}
	data, err := s.Get(ctx, key)
	if err != nil {
		return zero, err
	}
	if data, err = dec.DecodeAll(data, nil); err == nil {
		err = json.Unmarshal(data, &v)
	}
	if err != nil {
		return zero, fmt.Errorf("decode %q: %w: %w", key, ErrCorrupt, err)
	}
	return v, nil
}
