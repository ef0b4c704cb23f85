package terraform_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-tf/sluice/internal/terraform"
	"github.com/sluice-tf/sluice/internal/terraform/install"
	"github.com/sluice-tf/sluice/internal/terraform/install/installtest"
)

func program(version string) []byte {
	return []byte("#!/bin/sh\necho '{\"terraform_version\": \"" + version + "\"}'\n")
}

func TestChoose(t *testing.T) {
	path := t.TempDir()
	for name, version := range map[string]string{"terraform": "1.6.0", "terraform1.5.7": "1.5.7", "terraform0.13.7": "0.13.7", "tofu": "1.8.0"} {
		if err := os.WriteFile(filepath.Join(path, name), program(version), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	releases := installtest.Start(t)
	for _, version := range []string{"1.9.0", "1.10.0"} {
		releases.Publish(installtest.Release{Distribution: install.Terraform, Version: version, Program: program(version)})
	}

	for _, tt := range []struct {
		flag     string
		project  terraform.Want
		required string
		want     string
	}{
		{want: "terraform 1.6.0"},
		{flag: "1.5.7", want: "terraform 1.5.7"},
		{flag: "1.5.7", required: ">= 1.0", want: "terraform 1.5.7"},
		{flag: "1.5.7", required: ">= 1.6", want: "terraform 1.6.0"},
		{required: "~> 1.5.0", want: "terraform 1.5.7"},
		{required: ">= 1.7", want: "terraform 1.10.0"},
		{required: ">= 1.0", project: terraform.Want{Version: "1.9.0"}, want: "terraform 1.9.0"},
		{flag: "1.5.7", project: terraform.Want{Distribution: install.OpenTofu}, want: "tofu 1.8.0"},
		{project: terraform.WantOf("tofu 1.8.0"), want: "tofu 1.8.0"},
		{flag: "0.13.7", want: "too old; use 0.14.0 or later"},
	} {
		config := releases.Config(t.TempDir())
		config.Path = path
		module := files{"app/main.tf": ""}
		if tt.required != "" {
			module["app/main.tf"] = `terraform { required_version = "` + tt.required + `" }`
		}
		tool, err := terraform.NewToolbox(config, terraform.Want{Version: tt.flag}).Choose(t.Context(), tt.project, module, "app")
		if err != nil {
			if !strings.Contains(err.Error(), tt.want) {
				t.Errorf("%+v: %v", tt, err)
			}
			continue
		}
		if plain, _ := os.ReadFile(filepath.Join(tool.Links, "terraform")); tool.String() != tt.want || string(plain) != string(program(tool.Version.String())) {
			t.Errorf("%+v: got %s, and plain terraform is %q", tt, tool, plain)
		}
	}
}
