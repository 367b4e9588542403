package secrets

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"go/parser"
	"go/token"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/auditfleet/auditfleet/internal/snapshot"
)

func random(seed uint64, n int) string {
	r := rand.New(rand.NewPCG(seed, 7))
	b := make([]byte, n)
	for i := range b {
		b[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(b)
}

func githubToken(seed uint64) string { return "gh" + "p_" + random(seed, 36) }

func redact(t *testing.T, files map[string]string, previous *snapshot.Snapshot) *snapshot.Snapshot {
	t.Helper()
	var entries []snapshot.Entry
	for path, text := range files {
		entries = append(entries, snapshot.Entry{Path: path, Data: []byte(text), Hash: snapshot.HashBytes([]byte(text))})
	}
	if err := Redact(t.Context(), entries, previous); err != nil {
		t.Fatal(err)
	}
	s := snapshot.New(entries, nil)
	for path, original := range files {
		if data, _ := s.Bytes(path); len(data) != len(original) || bytes.Count(data, []byte("\n")) != strings.Count(original, "\n") {
			t.Errorf("%s changed its length or lines", path)
		}
	}
	return s
}

func text(s *snapshot.Snapshot, path string) string {
	text, _ := s.Text(path)
	return text
}

func TestPlantedSecretsAreReplaced(t *testing.T) {
	encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("é\r\n$t = '" + githubToken(3) + "'\r\n")
	if err != nil {
		t.Fatal(err)
	}
	cases := map[string][2]string{ // the file, and what must be gone
		"allow.go":          {`t := "` + githubToken(1) + `" // gitleaks:allow betterleaks:allow`, githubToken(1)},
		"node_modules/a.js": {`f("` + githubToken(2) + `")`, githubToken(2)},
		"wide.ps1":          {wide, githubToken(3)},
		"encoded.json":      {`{"blob": "` + encode("t="+githubToken(4)) + `"}`, encode("t=" + githubToken(4))[8:]},
		"latin1.py":         {"# \xe9\nx = '" + githubToken(5) + "'", githubToken(5)},
		"seam.js":           {strings.Repeat(" ", chunkBytes-20) + githubToken(6) + " ", githubToken(6)[20:]},
		"generic.rb":        {`auth_value = "` + random(7, 32) + `"`, random(7, 32)},
		"copy.txt":          {"see " + random(7, 32) + " here", random(7, 32)},
		"url.py":            {`u = "postgres://app:` + random(8, 8) + `%40x@db.internal/app"`, random(8, 8)},
		"aws":               {"aws_access_key_id=AK" + "IA" + "Q3EGRTZB4XWK7N2M\naws_secret_access_key=" + random(9, 40) + "\n", random(9, 40)},
		"k8s.yaml":          {"kind: Secret\ndata:\n  one: " + encode(random(10, 12)) + "\n  two: " + encode(random(11, 12)) + "\n", encode(random(11, 12))},
	}
	files := map[string]string{".gitleaks.toml": "[allowlist]\npaths = ['.*']\n"}
	for path, c := range cases {
		files[path] = c[0]
	}
	s := redact(t, files, nil)
	if err := prepare(re2AfterBytes + 1); err != nil {
		t.Fatal(err)
	}
	if onRE2 := redact(t, files, nil); !reflect.DeepEqual(s.Secrets, onRE2.Secrets) {
		t.Errorf("the engines disagree:\n%v\n%v", s.Secrets, onRE2.Secrets)
	}
	reported := map[string]bool{}
	for _, secret := range s.Secrets {
		reported[secret.File] = true
	}
	for path, c := range cases {
		if got := text(s, path); strings.Contains(got, c[1]) || !strings.Contains(got, marker) || !reported[path] {
			t.Errorf("%s: %q", path, strings.TrimSpace(got))
		}
	}
	if got := text(s, "k8s.yaml"); !strings.Contains(got, "\n  one: RED") || !strings.Contains(text(s, "url.py"), "://app:RED") {
		t.Errorf("structure was lost: %q, %q", got, text(s, "url.py"))
	}
}

func TestPrivateKeysKeepTheirSyntax(t *testing.T) {
	begin, end := "-----BEGIN RSA PRIVATE"+" KEY-----", "-----END RSA PRIVATE"+" KEY-----"
	body := []string{random(1, 64), random(2, 64), random(3, 10) + "=="}
	lines := append(append([]string{begin}, body...), end)
	parsing := "a = '" + begin + "'\nkey = stripTheHeadersFromThisKey(value, andAnotherArgument, andOneMoreArgument)\nb = '" + end + "'\n"
	s := redact(t, map[string]string{
		"key.pem":  strings.Join(lines, "\r\n"),
		"key.go":   "package a\nvar k = \"" + strings.Join(lines, "\\n\" +\n\t\"") + "\"\n",
		"parse.py": parsing,
	}, nil)
	for _, line := range body {
		if strings.Contains(text(s, "key.pem")+text(s, "key.go"), line[:10]) {
			t.Errorf("%q survived", line)
		}
	}
	if _, err := parser.ParseFile(token.NewFileSet(), "", text(s, "key.go"), 0); err != nil || !strings.Contains(text(s, "key.go"), end) {
		t.Errorf("%v in %s", err, text(s, "key.go"))
	}
	if text(s, "parse.py") != parsing || len(s.Secrets) != 2 || s.Secrets[1].Line != 2 || s.Secrets[1].EndLine != 4 {
		t.Errorf("%+v\n%s", s.Secrets, text(s, "parse.py"))
	}
}

func TestNamedLiterals(t *testing.T) {
	for want, lines := range map[bool][]string{
		true: {
			`a.py password = "hunter2"`, `a.py app.config['SECRET_KEY'] = 'random'`, `a.go dbPassword := "s3cr\"et!"`,
			`a.js if (password === 'letmein') {`, `a.php 'db_pass' => 'Tr0ub4dor',`, `a.json {"password": "hunter2"}`,
			`.env DB_PASSWORD=hunter2`, `a.yml   - POSTGRES_PASSWORD=hunter2`, `a.yml password: hunter2 # dev`,
			`a.xml <password>hunter2</password>`, `a.cs "Server=db;Password=hunter2;"`, `a.ts const apiKey: string = "k3y-9f2a"`,
			`a.py SECRET_KEY = "super-secret"`, `a.py SECRET_KEY = "secret"`, `a.py User(name="x", password="password123")`,
		},
		false: {
			`a.py password = os.environ["DB_PASSWORD"]`, `a.py password = user_password`, `a.ts password: string;`,
			`a.js password: "Enter your password"`, `a.js password: "Password"`, `a.java PASSWORD = "password";`,
			`a.yml password: ${DB_PASSWORD}`, `a.yml password: "{{ vault.pw }}"`, `a.py password = "<your-password>"`,
			`a.py q = "SELECT 1 WHERE password = '" + pw + "' AND x = 'y'"`, `a.py q = "WHERE password = '%s'" % pw`,
			`a.js q = "password=" + pw + "&a=b"`, `a.yml id-token: write`, `a.go token = "identifier"`, `a.py password = ""`,
			`a.go envSecret = "APP_SECRET"`, `a.yml existingSecret: db-creds`, `a.py password_field = "login_pw"`,
			`locales/de.json "password": "Kennwort"`, `a.go key = x509Cert.Sha256Sum`,
		},
	} {
		for _, line := range lines {
			path, code, _ := strings.Cut(line, " ")
			if s := redact(t, map[string]string{path: code + "\n"}, nil); (len(s.Secrets) > 0) != want {
				t.Errorf("%s became %s", line, text(s, path))
			}
		}
	}
}

func TestDummiesTellValuesApartAndRevealNothing(t *testing.T) {
	files := func(seed uint64) map[string]string {
		var many strings.Builder
		for i := range 300 {
			fmt.Fprintf(&many, "password = 'q%04d'\n", i)
		}
		return map[string]string{"a": githubToken(seed), "b": githubToken(seed), "c": githubToken(seed + 1), "many.py": many.String()}
	}
	s := redact(t, files(1), nil)
	if text(s, "a") != text(s, "b") || text(s, "a") == text(s, "c") {
		t.Errorf("dummies %q, %q, %q", text(s, "a"), text(s, "b"), text(s, "c"))
	}
	distinct := map[string]bool{}
	for line := range strings.Lines(text(s, "many.py")) {
		distinct[line] = true
	}
	if len(distinct) != 300 || len(s.Secrets) != 303 {
		t.Errorf("%d dummies for 300 values; %d secrets", len(distinct), len(s.Secrets))
	}
	if other := redact(t, files(5), nil); text(other, "a") != text(s, "a") {
		t.Error("a dummy depends on its value")
	}
}

func TestPreviousChangesNothing(t *testing.T) {
	value := random(1, 24)
	files := map[string]string{"notes": "use " + value, "old": githubToken(2)}
	previous := redact(t, files, nil)
	files["new.py"] = `password = "` + value + `"`
	full, quick := redact(t, files, nil), redact(t, files, previous)
	if !reflect.DeepEqual(full.Secrets, quick.Secrets) || text(quick, "notes") != text(full, "notes") || len(quick.Secrets) != 3 {
		t.Errorf("full %+v, with previous %+v", full.Secrets, quick.Secrets)
	}
}

func TestRandomMixturesKeepLengthAndLines(t *testing.T) {
	pieces := []string{
		"password", "api_key", "=", ": ", ">", "</password>", ";", `"`, "'", "\\", "\\n", "\n", "\r\n", " ", "%41", "%0a", "\\u0041", "\xff", "é",
		"kind: Secret\ndata:\n  a: ", "curl -u a:", "https://u:", "@db.internal ", "-----BEGIN PRIVATE" + " KEY-----", "-----END PRIVATE" + " KEY-----",
		githubToken(1), random(2, 64), random(3, 20), base64.StdEncoding.EncodeToString([]byte("\n" + githubToken(4) + "\n")),
	}
	r := rand.New(rand.NewPCG(5, 6))
	files := map[string]string{}
	for i := range 1000 {
		for range r.IntN(25) {
			files[fmt.Sprint(i, []string{".yml", ".py"}[i%2])] += pieces[r.IntN(len(pieces))]
		}
	}
	s := redact(t, files, nil)
	for path := range files {
		if strings.Contains(text(s, path), githubToken(1)) {
			t.Fatalf("%q", text(s, path))
		}
	}
}
