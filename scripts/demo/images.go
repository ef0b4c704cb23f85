package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/forge/gitea/giteatest"
	"github.com/sluice-tf/sluice/internal/testbed"
	"github.com/sluice-tf/sluice/internal/testbed/browser"
)

// service is a project in its first and its second version.
//
//go:embed service.tf
var service string

// changeService applies a project, and then plans a change to it.
func (p play) changeService(ctx context.Context, state string) (forge.PullRef, error) {
	repo := forge.NewRepo(strings.TrimPrefix(p.world.URL, "http://"), "acme/green")
	push := func(version string) error {
		_, err := p.world.Push(repo, "upgrade-database", forgetest.Files{
			"prod/main.tf": service, "prod/KeyVault.ref": "kv-green\n", "prod/terraform.tfvars": "second = " + version + "\n",
			"prod/backend.tf": fmt.Sprintf("terraform {\n  backend \"local\" { path = %q }\n}\n", filepath.Join(state, "prod.tfstate")),
		})
		return err
	}
	if err := push("false"); err != nil {
		return forge.PullRef{}, err
	}
	ref, err := p.world.OpenPull(repo, "upgrade-database")
	if err != nil {
		return ref, err
	}
	thread := &testbed.Thread{World: p.world, Ref: ref}
	if _, err := thread.Next(ctx); err != nil {
		return ref, err
	}
	if _, err := thread.Ask(ctx, forgetest.Author, "atlantis apply"); err != nil {
		return ref, err
	}
	if err := push("true"); err != nil {
		return ref, err
	}
	reply, err := thread.Next(ctx)
	return ref, show(reply, "will be replaced", err)
}

// saveImages takes the README's pictures: a plan's comment in Gitea, and the
// page of the job that it links to.
func (p play) saveImages(ctx context.Context, directory, state string) error {
	ref, err := p.changeService(ctx, state)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx) // the first fault ends all that follows
	defer fail(nil)
	tab, err := browser.Start(ctx, fail)
	if err != nil {
		return err
	}
	defer tab.Close()
	save := func(name string, image []byte) {
		if ctx.Err() != nil {
			return
		}
		if err := os.WriteFile(filepath.Join(directory, name), image, 0o644); err != nil {
			fail(err)
		}
	}
	tab.Screen(1280, 3000, "light")
	tab.SignIn(p.sluice, pagesUser, p.password)

	tab.Open(p.world.URL + "/user/login")
	tab.Click("#user_name")
	tab.Press(forgetest.Author)
	tab.Click("#password")
	tab.Press(giteatest.Password)
	tab.Follow("form[action='/user/login'] button")
	tab.Open(fmt.Sprintf("%s/%s/pulls/%d", p.world.URL, ref.Repo.FullName(), ref.Number))
	link := `a[href^="` + p.sluice + `/jobs/"]`
	browser.Eval[string](tab, "[...document.querySelectorAll('.timeline-item.comment:has(.markup "+link+")')].pop().id = 'plan'")
	save("comment.png", tab.Screenshot("#plan .content"))

	tab.Follow("#plan " + link)
	tab.Screen(1060, 800, "light")
	tab.Await("#picture", "Dependencies")
	browser.Eval[bool](tab, "document.querySelector('#output').hidden = true") // the picture ends above the log
	save("job.png", tab.Screenshot("html"))
	return context.Cause(ctx)
}
