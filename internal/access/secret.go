package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

const (
	// secretPrefix lets secret scanners recognise a token.
	secretPrefix = "aft_"
	// A chosen token must look random, since its hash is a fast one. 32 hexadecimal digits pass.
	minSecretLength   = 32
	minSecretAlphabet = 8
)

// NewSecret returns a token or a session key with at least 128 random bits.
func NewSecret() string { return secretPrefix + strings.ToLower(rand.Text()+rand.Text()) }

// Hash is the only form in which a secret is stored.
func Hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// CheckSecret refuses a token, chosen by an operator, that is plainly weak or cannot go in a header.
func CheckSecret(secret string) error {
	alphabet := map[rune]bool{}
	for _, r := range secret {
		if alphabet[r] = true; r <= ' ' || r > '~' {
			return fmt.Errorf("a token is printable ASCII with no spaces: make one with `openssl rand -hex %d`", minSecretLength)
		}
	}
	if len(secret) < minSecretLength || len(alphabet) < minSecretAlphabet {
		return fmt.Errorf("this token is too weak: it needs %d characters, %d of them different; make one with `openssl rand -hex %[1]d`",
			minSecretLength, minSecretAlphabet)
	}
	return nil
}
