package config

import (
	"reflect"
	"strings"

	"github.com/auditfleet/auditfleet/internal/model"
)

const (
	envPrefix      = "AUDITFLEET_"
	envDatabaseURL = envPrefix + "DATABASE_URL"
	envModel       = envPrefix + "MODEL"
	envBaseURL     = envPrefix + "BASE_URL"
)

// envSections are the keys whose single values a variable can override.
var envSections = []string{"temporal", "nats", "s3", "worker", "sandbox", "public_url"}

func (l *loader) readEnvironment(f *Fleet, getenv func(string) string) {
	read := func(name string) string { return strings.TrimSpace(getenv(name)) }
	v := reflect.ValueOf(f).Elem()
	fields := fieldsOf(v.Type())
	for _, key := range envSections {
		l.override(key, v.FieldByIndex(fields[key]), read)
	}
	if read(envDatabaseURL) != "" { // it may hold a password, so only its name is kept
		f.Database = Database{URLEnv: envDatabaseURL}
	}
	// A file's models are left alone, or its keys could go to another provider.
	if name := read(envModel); name != "" && len(f.Models) == 0 {
		f.Models = map[string]model.Endpoint{DefaultRole: {Model: name, BaseURL: read(envBaseURL)}}
		l.variables["models."+DefaultRole] = envModel
	}
}

func (l *loader) override(key string, v reflect.Value, read func(string) string) {
	switch v.Kind() {
	case reflect.Slice:
	case reflect.Struct:
		for name, field := range fieldsOf(v.Type()) {
			l.override(key+"."+name, v.FieldByIndex(field), read)
		}
	default:
		name := envPrefix + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
		if text := read(name); text != "" {
			l.variables[key] = name
			if err := setScalar(key, text, v); err != nil {
				l.fail(key, "%v", err)
			}
		}
	}
}
