package store

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// loadCipher derives an AES-256-GCM key from the key file's text.
func loadCipher(c Config) (cipher.AEAD, error) {
	const shortest = 32
	path := c.KeyFile
	if path == "" {
		path = filepath.Join(c.Dir, "encryption.key")
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && c.KeyFile == "" {
		text = []byte(rand.Text() + rand.Text() + "\n")
		err = writeDurably(path, text)
	}
	if err != nil {
		return nil, fmt.Errorf("the encryption key: %w", err)
	}
	if text = bytes.TrimSpace(text); len(text) < shortest {
		return nil, fmt.Errorf("the encryption key in %s has under %d bytes; make one with `openssl rand -base64 32`", path, shortest)
	}
	key, err := hkdf.Key(sha256.New, text, nil, "sluice plans", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// writeDurably makes a file that a crash leaves whole or missing.
func writeDurably(path string, data []byte) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".key-")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return os.Rename(f.Name(), path)
}
