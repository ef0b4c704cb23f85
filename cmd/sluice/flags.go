package main

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/sluice-tf/sluice/internal/command"
	"github.com/sluice-tf/sluice/internal/comment"
	"github.com/sluice-tf/sluice/internal/notify"
	"github.com/sluice-tf/sluice/internal/proc"
	"github.com/sluice-tf/sluice/internal/project"
	"github.com/sluice-tf/sluice/internal/queue"
	"github.com/sluice-tf/sluice/internal/runner"
	"github.com/sluice-tf/sluice/internal/terraform"
	"github.com/sluice-tf/sluice/internal/terraform/install"
)

// settings are the flags. Most are bound straight to the config of the package
// that uses them.
type settings struct {
	configFile, repoConfig, repoConfigJSON string
	repoConfigData                         []byte // as it was read at the start
	allowlist                              []string
	checkPolicies                          bool

	host, url, logLevel, certFile, keyFile, apiSecret string
	port                                              int

	forges   forges
	commands command.Options
	style    comment.Style
	running  runner.Options
	store    storageSettings
	sandbox  proc.Config
	pages    pageSettings
	identity identitySettings

	install           install.Config
	tool              terraform.Want
	oldDistribution   string
	tfeToken, tfeHost string
	shareProviders    bool

	notifier    notify.Notifier
	httpHeaders string
}

// group is some flags under a heading of the reference.
type group struct {
	title  string
	define func(*pflag.FlagSet)
}

func (s *settings) groups() []group {
	return []group{
		{"Server", s.serverFlags},
		{"Pages", s.pages.define},
		{"Identity", s.identity.define},
		{"Workflows", s.workflowFlags},
		{"Isolation", s.isolationFlags},
		{"Terraform", s.terraformFlags},
		{"Forges", s.forgeFlags},
		{"Access", s.accessFlags},
		{"Projects", s.projectFlags},
		{"Replies", s.replyFlags},
	}
}

func (s *settings) serverFlags(f *pflag.FlagSet) {
	f.StringVar(&s.store.Dir, "data-dir", "~/.atlantis", "directory for the database, the key, mirrors and working trees")
	f.StringVar(&s.host, "listen-host", "", "address to listen on; all of them if empty")
	f.IntVar(&s.port, "port", 4141, "port to listen on")
	f.StringVar(&s.url, "atlantis-url", "", "the server's public address, for links to its pages; else its host name and port")
	f.StringVar(&s.certFile, "ssl-cert-file", "", "certificate chain, to serve HTTPS")
	f.StringVar(&s.keyFile, "ssl-key-file", "", "private key of --ssl-cert-file")
	f.StringVar(&s.logLevel, "log-level", "info", "debug, info, warn or error")
	f.StringVar(&s.store.KeyFile, "encryption-key-file", "", "keys for stored plans, one a line, of which the first encrypts; required with --database-url, and else made in the data directory")
	f.StringVar(&s.store.URL, "database-url", "", "postgres://... to share the work with other servers; else SQLite, in the data directory")
	f.DurationVar(&s.store.Lease, "takeover-after", queue.DefaultLease, "how long a server may be silent before the others take its work")
	f.IntVar(&s.store.Workers, "workers", 16, "projects that this server runs at once; the rest wait")
	f.IntVar(&s.running.Limits.Projects, "limit-projects", 0, "projects that one team runs at once on this server, unless its limits say; 0 for no limit")
	f.StringSliceVar(&s.store.Pools, "pool", []string{queue.DefaultPool}, "run the commands of these pools' teams; a team that names no pool is in default")
	f.DurationVar(&s.store.Retention, "retention", 90*24*time.Hour, "how long finished commands, and jobs with their logs, are kept")
	f.StringVar(&s.apiSecret, "api-secret", "", "token for /api; the API is off without it")
	f.BoolVar(&s.commands.Drift.Detection, "enable-drift-detection", false, "serve /api/drift, and let the pages check any repository for drift; a schedule needs no flag")
	f.BoolVar(&s.commands.Drift.Remediation, "enable-drift-remediation", false, "let /api/drift/remediate apply")
	f.StringVar(&s.notifier.SlackToken, "slack-token", "", "bot token for Slack notifications")
	f.StringVar(&s.httpHeaders, "webhook-http-headers", "", "JSON object of headers for HTTP notifications")
}

func (s *settings) workflowFlags(f *pflag.FlagSet) {
	f.StringVar(&s.repoConfig, "repo-config", "", "the server's repos.yaml")
	f.StringVar(&s.repoConfigJSON, "repo-config-json", "", "repos.yaml as JSON text")
	f.BoolVar(&s.checkPolicies, "enable-policy-checks", false, "test each plan against the policies of repos.yaml, and apply none that fails")
	f.DurationVar(&s.running.StepTimeout, "step-timeout", time.Hour, "time limit of a step or hook that sets none; an apply has none")
	f.DurationVar(&s.sandbox.Grace, "step-grace", 30*time.Second, "time between interrupting a step and killing it")
}

func (s *settings) isolationFlags(f *pflag.FlagSet) {
	f.StringVar((*string)(&s.sandbox.Mode), "sandbox", "auto", "confine steps: auto (where the kernel can), required, landlock (required, without namespaces) or off")
	f.StringSliceVar(&s.sandbox.Writable, "sandbox-write", nil, "more paths that every step may write")
	f.StringSliceVar(&s.sandbox.Copied, "sandbox-copy", nil, "paths in HOME to copy for each command whatever their size, where there are no namespaces")
	f.Var((*portsFlag)(&s.sandbox.Ports), "sandbox-ports", "the only TCP ports that steps may connect to, as in 443,22,53; all if empty")
	f.StringSliceVar(&s.sandbox.PrivateEnv, "private-env", nil, "globs of variables that a step gets only by pass_env")
	f.StringSliceVar(&s.sandbox.PrivatePaths, "private-path", nil, "paths that a step reads only by pass_paths")
	s.limitFlags(f)
}

func (s *settings) terraformFlags(f *pflag.FlagSet) {
	f.StringVar(&s.tool.Version, "default-tf-version", "", "version for a project that asks for none; else the binary on PATH")
	f.StringVar((*string)(&s.tool.Distribution), "default-tf-distribution", "terraform", "terraform or opentofu")
	f.StringVar(&s.oldDistribution, "tf-distribution", "", "older name of --default-tf-distribution")
	f.BoolVar(&s.install.Download, "tf-download", true, "download and verify a version of Terraform, OpenTofu or conftest that is not installed")
	f.StringVar(&s.install.TerraformURL, "tf-download-url", "", "mirror of HashiCorp's release site")
	f.StringVar(&s.install.OpenTofuURL, "tofu-download-url", "", "mirror of OpenTofu's releases")
	f.StringVar(&s.install.ConftestURL, "conftest-download-url", "", "mirror of conftest's releases")
	f.Var(&s.running.TerraformLog, "tf-log", "keep Terraform's own log with each job: trace, debug, info, warn, error or off; a comment may choose another")
	f.BoolVar(&s.shareProviders, "use-tf-plugin-cache", true, "keep one copy of each provider, which steps can only read")
	f.StringVar(&s.tfeToken, "tfe-token", "", "HCP Terraform or Terraform Enterprise token, which every team's steps get")
	f.StringVar(&s.tfeHost, "tfe-hostname", "app.terraform.io", "host that --tfe-token is for, and that the server may ask for remote runs")
}

func (s *settings) accessFlags(f *pflag.FlagSet) {
	g, who, a := &s.commands.Grammar, &s.commands.Admission, &s.commands.Rules
	f.StringSliceVar(&s.allowlist, "repo-allowlist", nil, "repositories to serve, as in github.com/acme/*; a leading ! excludes; required")
	f.BoolVar(&who.AnyCommenter, "allow-any-commenter", false, "take commands from people without write access")
	f.BoolVar(&who.Forks, "allow-fork-prs", false, "run pull requests from forks")
	s.forges.defineTeams(f)
	f.StringVar(&g.Wake, "executable-name", "atlantis", "the word that starts a command")
	f.StringSliceVar(&g.Allowed, "allow-commands", []string{"version", "plan", "apply", "unlock", "approve_policies", "cancel"}, "commands to take; all adds import and state, which change state")
	f.StringSliceVar(&g.BlockedArgs, "blocked-extra-args", []string{"-chdir", "--chdir", "-plugin-dir", "--plugin-dir"}, "Terraform arguments that a comment may not pass")
	f.StringSliceVar(&a.VarFileDirs, "var-file-allowlist", nil, "directories outside the repository from which a comment may take a -var-file")
	f.BoolVar(&a.NoApplyAll, "disable-apply-all", false, "refuse an apply that names no project")
	f.BoolVar(&a.OnlyModified, "restrict-file-list", false, "refuse to plan a project that the pull request does not change")
	f.StringVar(&a.NoUnlockLabel, "disable-unlock-label", "", "label that forbids unlock")
	f.BoolVar(&a.DiscardApprovals, "discard-approval-on-plan", false, "dismiss approvals when someone comments plan")
	f.StringSliceVar(&a.IgnoredStatusNames, "ignore-vcs-status-names", nil, "status prefixes that never block the mergeable requirement")
}

func (s *settings) projectFlags(f *pflag.FlagSet) {
	c := &s.commands
	f.BoolVar(&c.Admission.NoAutoplan, "disable-autoplan", false, "plan only when asked")
	f.StringVar(&c.Admission.NoAutoplanLabel, "disable-autoplan-label", "", "label that turns autoplan off")
	f.BoolVar(&c.Admission.AutoplanDrafts, "allow-draft-prs", false, "autoplan drafts too")
	f.BoolVar(&c.Running.Untracked, "include-git-untracked-files", false, "count files that hooks generate as changed")
	f.StringVar(&s.running.Selection.DiscoverMode, "autodiscover-mode", "auto", "find unlisted projects: auto (if none is listed), enabled or disabled")
	f.StringSliceVar(&s.running.Selection.FileList, "autoplan-file-list", project.DefaultFileList(), "files whose change makes a directory a project")
	f.BoolVar(&s.running.Selection.FollowModules, "autoplan-modules", false, "plan the callers of a changed local module")
	f.StringSliceVar(&s.running.Selection.ModuleCallers, "autoplan-modules-from-projects", nil, "like --autoplan-modules, for the projects that match these patterns")
	f.BoolVar(&s.running.Selection.NameRegexps, "enable-regexp-cmd", false, "read -p as a regular expression")
	f.Var(choice{&c.Running.MergeBase, "branch", "merge"}, "checkout-strategy", "run the branch as it is, or its merge with the base: branch or merge")
	f.BoolVar(&c.Running.LFS, "checkout-lfs", false, "download the files that Git LFS stores")
	f.BoolVar(&c.Running.Submodules, "checkout-submodules", false, "check out the submodules that module_repos grants")
	f.BoolVar(&c.Running.NoLocks, "disable-repo-locking", false, "take no locks between pull requests")
	f.BoolVar(&c.Running.ParallelPlan, "parallel-plan", false, "plan a command's projects in parallel")
	f.BoolVar(&c.Running.ParallelApply, "parallel-apply", false, "apply a command's projects in parallel")
	f.IntVar(&c.Running.PoolSize, "parallel-pool-size", 15, "projects of one command that run at once")
	f.BoolVar(&c.Running.FailOnPreHooks, "fail-on-pre-workflow-hook-error", false, "stop a command whose pre-workflow hook fails")
	f.BoolVar(&c.Automerge.On, "automerge", false, "merge once every plan is applied")
	f.StringVar(&c.Automerge.Method, "automerge-method", "", "merge, rebase or squash; else the first that the repository allows")
	f.StringVar(&c.Automerge.OffLabel, "disable-automerge-label", "", "label that turns automerge off")
}

func (s *settings) replyFlags(f *pflag.FlagSet) {
	r := &s.commands.Replies
	f.StringVar(&r.StatusName, "vcs-status-name", "atlantis", "prefix of commit statuses")
	f.BoolVar(&r.PendingApply, "pending-apply-status", false, "set the apply status to pending after a plan with changes")
	f.StringVar(&r.Emoji, "emoji-reaction", "", "reaction to put on a command, such as eyes")
	f.BoolVar(&r.HidePrevious, "hide-prev-plan-comments", false, "fold earlier results away")
	f.BoolVar(&s.style.HideUnchanged, "hide-unchanged-plan-comments", false, "leave out the sections of projects with no changes")
	f.BoolVar(&s.style.DiffMarks, "enable-diff-markdown-format", false, "colour every changed line of a plan")
	f.BoolVar(&s.style.NoFolding, "disable-markdown-folding", false, "never fold long output")
	f.IntVar(&r.MaxComments, "max-comments-per-command", 100, "comments that one result may take; 0 for no limit")
	f.BoolVar(&r.QuietPolicies, "quiet-policy-checks", false, "comment on a policy check only if it fails")
	f.BoolVar(&r.SilentAllowlist, "silence-allowlist-errors", false, "do not reply in a repository outside the allowlist")
	f.BoolVar(&s.commands.Admission.SilentForks, "silence-fork-pr-errors", false, "do not reply to a refused fork")
	f.BoolVar(&r.SilentNoProjects, "silence-no-projects", false, "do not reply when no project matches, and pass over unlisted targets")
	f.BoolVar(&r.NoStatusEmptyAutoplan, "silence-vcs-status-no-plans", false, "set no status when an autoplan finds no project")
	f.BoolVar(&r.NoStatusWithoutProject, "silence-vcs-status-no-projects", false, "set no status when any plan finds no project")
}
