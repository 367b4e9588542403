package secrets

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	namedRule        = "hardcoded-credential"
	namedDescription = "A name that suggests a password, secret or key is assigned a literal value."
	minNamedBytes    = 4
	maxNamedBytes    = 1024
)

// A suspicious name ends in one of these, once lower-cased and stripped of separators.
var (
	passwordNames = []string{"password", "passwd", "passphrase", "pwd", "psw", "secret", "secretkey", "secretkeybase", "dbpass", "adminpass", "smtppass", "mailpass"}
	// These also name fields and header keys, so their values must look less like words.
	keyNames = []string{"token", "apikey", "accesskey", "privatekey", "signingkey", "encryptionkey", "masterkey", "authkey", "jwtkey", "appkey"}
)

type namedPatterns struct{ notName, placeholder, words, plainFile, translations *regexp.Regexp }

var patterns = sync.OnceValue(func() namedPatterns {
	return namedPatterns{
		// ErrBadPassword, LABEL_PASSWORD, existingSecret, OLDPWD.
		notName: regexp.MustCompile(`^(err|msg|label|lbl|is|has|use|show|hide|forgot|reset|change|confirm|enter|invalid|missing|wrong|no|require|allow|existing|field|param|header|col|prop|attr|env|action|type|kind|event)(?:[_.\-]|[A-Z])|^(OLD)?PWD$`),
		placeholder: regexp.MustCompile(`(?i)^[$%@<\[{(*&!~/\\#.:-].*[}>)\]%@]$|^\$[a-z_][\w.]*$|^[~^>=]*\d+\.\d+\.[\dx]+$|^[*&!:@]?[a-z_]+\(|^(\./|\.\./|~/|/\w+/|--?[a-z]|![a-z]|\*[a-z_])|\$\{|\$\(|#\{|\{\{|\{\w*\}|%[sdvq(]|<%|<\?|://|^arn:|^(env|vault|file|op|secret):` +
			`|^(true|false|null|none|nil|undefined|empty|string|required|optional|hidden|text|str|bool|boolean|todo|tbd|write|read|enabled|disabled|unset)$` +
			`|^[x*.•_\-0#?]+$|xxxx|\*\*\*|\.\.\.|^your|[_ -]here$|example|placeholder|redacted|replace.?(me|this|with)|\.(pem|key|txt|json|ya?ml|crt|html?|php|js)$|^ENC[\[(]|^\$(2[abxy]|argon2\w*|[156])\$`),
		words:        regexp.MustCompile(`^[\pL_.:/\[\] -]+$`),
		plainFile:    regexp.MustCompile(`(?i)(^|/)(\.env[^/]*|dockerfile[^/]*|\.npmrc|\.pypirc|credentials)$|\.(env|ya?ml|properties|ini|cfg|conf|cnf|sh|bash)$`),
		translations: regexp.MustCompile(`(?i)(^|/)(locales?|i18n|l10n|lang|languages?|translations?)/|(^|/)messages\w*\.properties$`),
	}
})

// findNamed finds suspicious names that are assigned or compared with a literal.
func findNamed(file, text string) []hit {
	var hits []hit
	for i := 1; i < len(text); i++ {
		if b := text[i]; b != '=' && b != ':' && b != '>' {
			continue
		}
		name := nameBefore(text, i)
		isPassword, isKey := endsIn(name, passwordNames), endsIn(name, keyNames)
		if !isPassword && !isKey || patterns().translations.MatchString(file) {
			continue
		}
		value, ok := literalAfter(text, i, name, patterns().plainFile.MatchString(file))
		if ok && isCredential(name, text[value.start:value.end], isPassword) {
			hits = append(hits, hit{rule: namedRule, description: namedDescription, spans: []span{value}})
			i = value.end
		}
	}
	return hits
}

// nameBefore returns the name left of the operator at i, through quotes and brackets: x["name"] =.
func nameBefore(text string, i int) string {
	end := i
	for end > 0 && i-end < 40 && strings.IndexByte(" \t\"']!", text[end-1]) >= 0 {
		end--
	}
	start := end
	for start > 0 && end-start < 80 && (isAlphanumeric(text[start-1]) || text[start-1] == '_' || text[start-1] == '-') {
		start--
	}
	return text[start:end]
}

func isAlphanumeric(b byte) bool { return '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z' }

// endsIn compares from the right, ignoring case and separators, without allocating.
func endsIn(name string, endings []string) bool {
	return len(name) >= 3 && slices.ContainsFunc(endings, func(ending string) bool {
		k := len(ending)
		for i := len(name) - 1; i >= 0 && k > 0; i-- {
			if name[i]|0x20 == ending[k-1] {
				k--
			} else if name[i] != '_' && name[i] != '-' || k == len(ending) {
				return false
			}
		}
		return k == 0
	})
}

var operator = sync.OnceValue(func() *regexp.Regexp {
	// Also a type between the name and the value, and the prefix of a Python or C# string.
	return regexp.MustCompile(`^(?::\s*&?(?i:str|string)\s*=|=>|={1,3}|:=|:)[ \t]*(?:[bru@]?(["'` + "`" + `]))?`)
})

// literalAfter returns the literal right of the operator at i. It may be bare only in a plain file,
// where a bare word is no variable.
func literalAfter(text string, i int, name string, plainFile bool) (span, bool) {
	line, _, _ := strings.Cut(text[i:min(len(text), i+maxNamedBytes)], "\n")
	line = strings.TrimSuffix(line, "\r")
	if line[0] == '>' { // <password>value</password>
		value, _, closed := strings.Cut(line[1:], "</"+name+">")
		return span{i + 1, i + 1 + len(value)}, closed && !strings.Contains(value, "<")
	}
	groups := operator().FindStringSubmatch(line)
	start, quote := len(groups[0]), groups[1]
	if quote == "" || closesString(text, i, quote) {
		value := line[start-len(quote):]
		if strings.HasPrefix(line, "=") && i > len(name) && text[i-len(name)-1] == ';' && !plainFile {
			// Server=db;Password=value; in a connection string.
			end := strings.IndexAny(value, ";\"'")
			return span{i + start, i + start + end}, end > 0
		}
		value, rest, _ := strings.Cut(value, " ")
		value = strings.TrimRight(value, "\"',;\t")
		rest = strings.TrimSpace(rest)
		return span{i + start, i + start + len(value)}, plainFile && quote == "" && (rest == "" || rest[0] == '#' || line[0] == '=')
	}
	for end := start; end < len(line); end++ {
		switch line[end] {
		case '\\':
			end++
		case quote[0]:
			return span{i + start, i + end}, true
		}
	}
	return span{}, false
}

// closesString reports whether the operator at i is inside a string with this quote, as in
// "... WHERE password = '" + input, so that the next quote ends that string rather than opens a value.
func closesString(text string, i int, quote string) bool {
	before := text[max(0, i-200):i]
	cut := strings.LastIndexByte(before, '\n')
	return (cut >= 0 || i <= 200) && strings.Count(before[cut+1:], quote)%2 == 1
}

func isCredential(name, value string, isPassword bool) bool {
	p := patterns()
	if len(value) < minNamedBytes || p.placeholder.MatchString(value) || strings.TrimSpace(value) != value ||
		strings.ContainsAny(value[:1], "\"'+,") || p.notName.MatchString(camelCase(name)) || p.notName.MatchString(name) {
		return false
	}
	if !isPassword {
		return len(value) >= 8 && !strings.Contains(value, " ") && strings.ContainsAny(value, "0123456789") && changes(value) >= 3
	}
	if !p.words.MatchString(value) {
		return strings.Count(value, " ") < 2 && !strings.Contains(strings.ToLower(value), " password")
	}
	// Mere words are a credential unless they are a label, or spell the name of a field or variable.
	lower := strings.ToLower(value)
	if strings.ContainsAny(value, " :/[.") || strings.Contains(value, "_") && value == strings.ToUpper(value) {
		return false
	}
	if strings.Contains(lower, "secret") && endsIn(name, []string{"secret", "secretkey"}) {
		return !endsIn(name, []string{strings.NewReplacer("_", "", "-", "").Replace(lower)}) || lower == "secret" && len(name) > len("secret") && name == strings.ToUpper(name)
	}
	return !strings.Contains(lower, "passw") && !strings.Contains(lower, "pwd") && !strings.EqualFold(value, name)
}

// camelCase lower-cases a name's first word: LABEL_PASSWORD and LabelPassword both begin with label.
func camelCase(name string) string {
	if name == strings.ToUpper(name) {
		return strings.ToLower(name)
	}
	return strings.ToLower(name[:1]) + name[1:]
}

// isCode reports whether a bare word in the file is an identifier rather than a value.
func isCode(file string) bool {
	const extensions = " .go .py .js .jsx .mjs .cjs .ts .tsx .java .kt .scala .cs .c .h .cc .cpp .hpp .rb .php .rs .swift .dart "
	return strings.Contains(extensions, " "+strings.ToLower(path.Ext(file))+" ")
}
