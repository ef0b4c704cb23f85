package install

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hc-install/product"
	"github.com/hashicorp/hc-install/releases"
)

// terraformSource is HashiCorp's release site, or a mirror of it.
type terraformSource struct {
	site
	signingKey string
}

func (s terraformSource) versions(ctx context.Context) ([]*version.Version, error) {
	index := releases.Versions{Product: product.Terraform, ApiBaseURL: s.url, HTTPClient: s.client, ListTimeout: listTimeout}
	listed, err := index.List(ctx)
	if err != nil {
		return nil, err
	}
	var versions []*version.Version
	for _, item := range listed {
		if release, ok := item.(*releases.ExactVersion); ok {
			versions = append(versions, release.Version)
		}
	}
	return versions, nil
}

// unpack checks hc-install's result, because hc-install loses every error that
// arises once the archive starts to arrive. After a wrong checksum it writes no
// program, and on a full disk it writes part of one and reports success.
func (s terraformSource) unpack(ctx context.Context, v *version.Version, dir string) (string, error) {
	recorder := &archiveRecorder{next: s.client.Transport}
	release := releases.ExactVersion{
		Product:          product.Terraform,
		Version:          v,
		InstallDir:       dir,
		Timeout:          downloadTimeout,
		ApiBaseURL:       s.url,
		HTTPClient:       &http.Client{Transport: recorder},
		ArmoredPublicKey: s.signingKey,
	}
	path, err := release.Install(ctx)
	if errors.Is(err, fs.ErrNotExist) && recorder.archive != nil {
		return "", errors.New("the archive does not match its signed checksum, or could not be unpacked")
	}
	if err != nil {
		return "", err
	}
	return path, checkWhole(path, recorder.archive)
}

// checkWhole compares the size of an unpacked file with the size in its archive.
func checkWhole(path string, archive []byte) error {
	entries, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return fmt.Errorf("opening the archive: %w", err)
	}
	packed, err := fs.Stat(entries, filepath.Base(path))
	if err != nil {
		return err
	}
	unpacked, err := os.Stat(path)
	if err != nil {
		return err
	}
	if unpacked.Size() != packed.Size() {
		return &fs.PathError{Op: "unpack", Path: path, Err: io.ErrShortWrite}
	}
	return nil
}

// archiveRecorder keeps a copy of the zip archive that passes through it. By
// reading it whole, it also reports a broken connection while hc-install still
// listens, and supplies the length that hc-install needs and a mirror may omit.
type archiveRecorder struct {
	next    http.RoundTripper
	archive []byte
}

func (r *archiveRecorder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err != nil || !strings.HasSuffix(request.URL.Path, ".zip") {
		return response, err
	}
	defer response.Body.Close()
	if r.archive, err = io.ReadAll(response.Body); err != nil {
		return nil, err
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(r.archive)), int64(len(r.archive))
	return response, nil
}

func (terraformSource) hint() string {
	return "try again, and if it lasts check the server's network and --tf-download-url"
}
