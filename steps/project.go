package steps

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-tf/sluice/internal/redact"
	"github.com/sluice-tf/sluice/internal/terraform"
	"github.com/sluice-tf/sluice/internal/terraform/install"
	"github.com/sluice-tf/sluice/internal/worktree"
	"github.com/sluice-tf/sluice/workflow"
)

// maxPlanSize bounds a plan file, in bytes.
const maxPlanSize = 256 << 20

// Project is a directory and workspace in which a Job runs a workflow, once.
type Project struct {
	Job
	Watch
	Tree      *worktree.Tree
	Dir       string // relative to Tree
	Workspace string
	Name      string // may be empty
	Tool      terraform.Tool
	Vaults    Vaults
	Reuse     Reuse
	// Committed reports whether git tracks a file of Tree.
	Committed func(ctx context.Context, name string) bool
	// Approved and Mergeable are the pull request's state, for scripts.
	Approved, Mergeable bool
	// MayChange says why a step may not change state during a plan. If it is nil, none may.
	MayChange func(context.Context) error
	// Require returns the first of some requirements, such as "approved", that
	// the pull request does not meet. If it is nil, none is met.
	Require func(requirements []string) error
	// EarlierMasks are the secrets of earlier applies. The state may still hold
	// them after a rotation, so they are masked too. They are not saved with a plan.
	EarlierMasks []redact.Secret
	// TokenIssued, if not nil, is told of each identity token. If it fails, the token is not used.
	TokenIssued func(context.Context, IssuedToken) error

	masks    *redact.Set // all that is masked
	injected *redact.Set // the part of masks that steps have set
	tokens   tokens
	mode     planMode
	applying bool
	changing string // the stage that Change runs
	checking *checking
	inits    initState
	detached detachedPlan
	reading  planReading
	teamJSON []byte // the repository's own file at $SHOWFILE, if it has one
	// The environment as the setup stage left it, and as the last step did.
	afterSetup, latest workflow.Env
	assigned           []assignment       // by the steps so far
	varArgs            []terraform.VarArg // of the plan step
	vaultsUsed         []vaultUse         // by the plan
	planned            planRecord         // in an apply
	failureNotes       []string           // for a step that fails, from the steps before it
}

// Saved is all that a plan hands to its apply. Every part of it is secret.
type Saved struct {
	File []byte // nil if the workflow wrote no $PLANFILE
	// Masks are the plan's injected secrets, and some more entries that record
	// its variables and its remote run. Store them as they are; to mask with, use InjectedSecrets.
	Masks []redact.Secret
}

// Plan runs the setup and plan stages. The plan file stays in the tree, for
// hooks, until Tidy.
func (p *Project) Plan(ctx context.Context, setup, plan []Spec) (Saved, []workflow.Result, error) {
	p.resetMasks()
	p.inits.planSteps, p.vaultsUsed = slices.Concat(setup, plan), nil
	// A pull request may have committed a plan of its own making.
	if err := p.Tidy(); err != nil {
		return Saved{}, nil, err
	}
	results, err := p.run(ctx, p.stage("setup", setup), p.stage("plan", plan))
	if err != nil {
		return Saved{}, results, err
	}
	file, err := p.Tree.ReadFile(p.planFile(), maxPlanSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Saved{}, results, err
	}
	p.mode = modeOf(file, results)
	warned, err := workflow.Run(ctx, p.latest, p.Observe, p.ignoredArgs(setup, plan))
	return Saved{file, p.savedEntries(ctx)}, append(results, warned...), err
}

// Apply puts a saved plan back, and runs the setup and apply stages.
func (p *Project) Apply(ctx context.Context, saved Saved, setup, apply []Spec) ([]workflow.Result, error) {
	if err := CheckArgs(p.Args, "apply", setup, apply); err != nil {
		return nil, err
	}
	if stub, _ := terraform.ParseStub(saved.File); stub.Speculative && len(p.Args) > 0 {
		return nil, fmt.Errorf("the remote run repeats the arguments of its plan, and would not use %s; leave that out", list(p.Args))
	}
	planned, masks, err := decodeRecord(saved.Masks)
	if err != nil {
		return nil, err
	}
	p.applying, p.planned = true, planned
	p.resetMasks()
	p.hide(masks...)
	err = p.Tree.Remove(p.planFile())
	if err == nil && saved.File != nil {
		err = p.Tree.WriteFile(p.planFile(), saved.File)
	}
	if err != nil {
		return nil, err
	}
	return p.run(ctx, p.stage("setup", setup), p.restoreProviders(), p.stage("apply", apply))
}

func (p *Project) run(ctx context.Context, stages ...workflow.Stage) ([]workflow.Result, error) {
	if p.ownsShowFile(ctx) {
		p.teamJSON, _ = p.Tree.ReadFile(p.showFile(), maxPlanSize) // what is no such file is left as it is
	}
	if err := p.writeCredentials(ctx); err != nil {
		return nil, err
	}
	env := p.env()
	p.afterSetup, p.latest, p.assigned, p.failureNotes = env, env, nil, nil
	results, err := workflow.Run(ctx, env, p.Observe, stages...)
	return results, cmp.Or(err, p.checkTokensUnsaved())
}

// Tidy removes the plan and its JSON, which hold secrets in clear, from the tree.
func (p *Project) Tidy() error {
	err := p.dropShowFile()
	if p.checking != nil {
		err = errors.Join(err, p.Tree.Remove(p.policyFile()))
	}
	return errors.Join(err, p.Tree.Remove(p.planFile()))
}

// dropShowFile removes the plan's JSON, or puts back the file that it replaced.
func (p *Project) dropShowFile() error {
	if p.teamJSON != nil {
		if now, err := p.Tree.ReadFile(p.showFile(), int64(len(p.teamJSON))); err != nil || !bytes.Equal(now, p.teamJSON) {
			return p.Tree.WriteFile(p.showFile(), p.teamJSON)
		}
	} else if p.exists(p.showFile()) && !p.ownsShowFile(context.Background()) {
		return p.Tree.Remove(p.showFile())
	}
	return nil
}

// ownsShowFile reports whether the repository has a file of $SHOWFILE's name, such as default.json.
func (p *Project) ownsShowFile(ctx context.Context) bool {
	return p.exists(p.showFile()) && p.Committed(ctx, p.showFile())
}

// varFile returns the arguments for env/WORKSPACE.tfvars, if that exists.
func (p *Project) varFile() []string {
	if name := path.Join(p.Dir, "env", p.Workspace+".tfvars"); p.exists(name) {
		return []string{"-var-file", p.Tree.Path(name)}
	}
	return nil
}

func (p *Project) file(suffix string) string {
	name := p.Workspace + suffix
	if p.Name != "" {
		name = strings.ReplaceAll(p.Name, "/", "::") + "-" + name
	}
	return path.Join(p.Dir, name)
}

func (p *Project) planFile() string { return p.file(".tfplan") }

func (p *Project) showFile() string { return p.file(".json") }

func (p *Project) policyFile() string { return p.file("-policyout.json") }

// bin is the data directory's, which holds downloaded tools.
func (p *Project) bin() string { return filepath.Dir(filepath.Dir(p.Tool.Links)) }

func (p *Project) env() workflow.Env {
	env := p.Job.env()
	searchPath, _ := env.Lookup("PATH")
	env = env.With(facts(
		"PROJECT_NAME", p.Name,
		"WORKSPACE", p.Workspace,
		"DIR", p.Tree.Path(p.Dir),
		"REPO_REL_DIR", p.Dir,
		"PLANFILE", p.Tree.Path(p.planFile()),
		"SHOWFILE", p.Tree.Path(p.showFile()),
		"POLICYCHECKFILE", p.Tree.Path(p.policyFile()),
		"ATLANTIS_TERRAFORM_VERSION", p.Tool.Version.String(),
		"ATLANTIS_TERRAFORM_DISTRIBUTION", p.Tool.Distribution.Command(),
		"ATLANTIS_PR_APPROVED", strconv.FormatBool(p.Approved),
		"ATLANTIS_PR_MERGEABLE", strconv.FormatBool(p.Mergeable),
		"PATH", p.Tool.Links+":"+searchPath.Value+":"+p.bin(),
	)...)

	// Left to itself, Terragrunt takes tofu wherever that is installed.
	_, chosen := env.Lookup("TG_TF_PATH")
	if _, formerly := env.Lookup("TERRAGRUNT_TFPATH"); !chosen && !formerly {
		env = env.With(facts("TG_TF_PATH", filepath.Join(p.Tool.Links, p.Tool.Distribution.Command()))...)
	}
	return env
}

func (p *Project) module() terraform.Module { return p.moduleIn(p.Dir) }

func (p *Project) moduleIn(dir string) terraform.Module {
	return terraform.ReadModule(p.Tree, dir, p.Tool.Distribution == install.OpenTofu)
}
