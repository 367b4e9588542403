package operations_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/nats-io/nats.go"

	"github.com/auditfleet/auditfleet/e2e/testbed"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/queue"
)

const (
	coordinatorPassword = "dummy-coordinator-password"
	workerPassword      = "dummy-worker-password"
	workerKey           = "dummy-worker-key"
)

func restrictedNATS(b *testbed.Bed) *testbed.Server {
	return b.With("NATS_COORDINATOR_PASSWORD="+coordinatorPassword, "NATS_WORKER_PASSWORD="+workerPassword).NATS("--config", deployed("permissions", "nats.conf"))
}

func restrictedS3(b *testbed.Bed) *testbed.Server {
	b.Write(b.Dir, map[string]string{"s3.json": fmt.Sprintf(`{"policies": [{"name": "worker", "content": %q}], "identities": [
		{"name": "coordinator", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin"]},
		{"name": "worker", "credentials": [{"accessKey": %q, "secretKey": %q}], "policyNames": ["worker"]}]}`,
		readText(b.T, deployed("permissions", "s3-worker.json")), testbed.AccessKey, testbed.SecretKey, workerKey, workerPassword)})
	return b.S3("-s3.config=" + b.Path("s3.json"))
}

func TestTheNATSFileGrantsWhatWorkersNeedAndNoMore(t *testing.T) {
	var granted []string
	for _, match := range regexp.MustCompile(`"(.+?)"`).FindAllStringSubmatch(readText(t, deployed("permissions", "nats.conf")), -1) {
		granted = append(granted, match[1])
	}
	if publish, subscribe := queue.WorkerPermissions(); !slices.Equal(granted, slices.Concat(publish, subscribe)) {
		t.Errorf("it grants %v, and workers need %v and %v", granted, publish, subscribe)
	}
}

func checkNATSRefusals(t *testing.T, address string) {
	conn, err := nats.Connect(address, nats.UserInfo("worker", workerPassword), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	check(t, err)
	defer conn.Close()
	refused := func(subject string, err error) {
		check(t, err)
		check(t, conn.Flush())
		if err := conn.LastError(); err == nil || !strings.Contains(err.Error(), `"`+subject+`"`) {
			t.Errorf("a worker may use %s", subject)
		}
	}
	for _, subject := range []string{queue.Sandboxed.Subject(), queue.SubjectRollCall, queue.SubjectChanged, queue.SubjectStatus,
		"$JS.API.STREAM.PURGE." + queue.Stream, "$JS.API.STREAM.DELETE." + queue.Stream, "$JS.API.CONSUMER.CREATE." + queue.Stream, nats.NewInbox()} {
		refused(subject, conn.Publish(subject, nil))
	}
	for _, subject := range []string{">", queue.SubjectAdmit, queue.Sandboxed.Subject(), queue.SubjectChanged} {
		_, err := conn.SubscribeSync(subject)
		refused(subject, err)
	}
}

func checkS3Refusals(t *testing.T, address string) {
	as := func(key, secret string) *minio.Client {
		client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(key, secret, ""), Region: "us-east-1"})
		check(t, err)
		return client
	}
	ctx, coordinator, worker := t.Context(), as(testbed.AccessKey, testbed.SecretKey), as(workerKey, workerPassword)
	put := func(client *minio.Client, key string) error {
		_, err := client.PutObject(ctx, testbed.Bucket, key, strings.NewReader("x"), 1, minio.PutObjectOptions{})
		return err
	}
	list := func(prefix string) error {
		for object := range worker.ListObjectsIter(ctx, testbed.Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
			return object.Err
		}
		return nil
	}
	expect := func(what string, allowed bool, err error) {
		if allowed && err != nil || !allowed && minio.ToErrorResponse(err).StatusCode != http.StatusForbidden {
			t.Errorf("%s: allowed should be %t, and it gave %v", what, allowed, err)
		}
	}
	for prefix, readable := range map[string]bool{keys.Snapshots: true, keys.Bundles: true, keys.Tasks: true, keys.Work: true,
		keys.Runs: false, keys.Receipts: false, keys.Inboxes: false, "advisories/": false} {
		key := prefix + "probe/object"
		check(t, put(coordinator, key))
		_, err := worker.StatObject(ctx, testbed.Bucket, key, minio.StatObjectOptions{})
		expect("read "+key, readable, err)
		expect("write "+key, prefix == keys.Work, put(worker, key))
		expect("list "+prefix, prefix == keys.Work, list(prefix+"probe/"))
		expect("delete "+key, false, worker.RemoveObject(ctx, testbed.Bucket, key, minio.RemoveObjectOptions{}))
	}
	expect("list the bucket", false, list(""))
}
