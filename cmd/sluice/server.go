package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice-tf/sluice/internal/checkout"
	"github.com/sluice-tf/sluice/internal/command"
	"github.com/sluice-tf/sluice/internal/comment"
	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/store"
	"github.com/sluice-tf/sluice/server"
	"github.com/sluice-tf/sluice/server/api"
	"github.com/sluice-tf/sluice/server/webhook"
)

func serverCommand(p process) *cobra.Command {
	s := new(settings)
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Serve pull requests",
		Long:  "Serve pull requests.\n\nEach flag can also come from SLUICE_<NAME>, ATLANTIS_<NAME> or the --config file, in that order.",
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			inArgs := s.credentials() // so far, only the command line has been read
			for _, c := range inArgs {
				p.blankArg(c.Value)
			}
			repos, warnings, err := s.load(cmd.Flags(), p.environ)
			if err = cmp.Or(err, errors.Join(s.required()...)); err != nil {
				return err
			}
			log := slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: s.level()}))
			if len(inArgs) > 0 {
				log.Warn("a secret is on the command line; steps can read that of any parent process, so use SLUICE_* variables or --config")
			}
			for _, w := range warnings {
				log.Warn(w.Error())
			}
			return s.serve(cmd.Context(), repos, p.environ, log)
		},
	}
	s.define(cmd.Flags())
	return cmd
}

// load completes and checks the flags, and reads repos.yaml.
func (s *settings) load(f *pflag.FlagSet, environ []string) (repos *config.Server, warnings []error, err error) {
	if err := s.fill(f, environ); err != nil {
		return nil, nil, err
	}
	warnings, flagErr := s.check(f)
	warnings = append(warnings, misspeltVariables(f, environ)...)
	repos, err = s.loadRepoConfig()
	if err = errors.Join(flagErr, err); err != nil {
		return nil, nil, err
	}
	return repos, append(warnings, repos.Review(s.commands.Running.MergeBase).Warnings...), nil
}

func (s *settings) serve(ctx context.Context, repos *config.Server, environ []string, log *slog.Logger) (err error) {
	hosts, err := s.hosts()
	if err != nil {
		return err
	}
	s.store.Log = log
	db, err := store.Open(ctx, s.store) // first, since it makes sure that no other server has the folder
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	rt, err := s.newRuntime(repos, environ, filepath.Join(s.store.Dir, "tmp"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rt.sandbox.Close()) }()
	if warning := rt.sandbox.Warning(); warning != "" {
		log.Warn(warning)
	}
	if _, err := exec.LookPath("git"); err != nil {
		return errors.New("git is not on PATH; install it")
	}
	tool, err := rt.tools.Default(ctx)
	if err != nil {
		return err
	}

	service := &command.Service{
		Options: s.commands, Hosts: hosts, Config: repos, Store: db, Checkouts: checkout.NewCache(s.store.Dir, environ),
		Sandbox: rt.sandbox, Tools: rt.tools, Vaults: rt.vaults, Environ: rt.environ, Credentials: rt.credentials,
		Comments: comment.NewRenderer(s.style), Notifier: s.notifier, Log: log,
	}
	web := server.Server{
		Events:  webhook.Handler{Hosts: hosts, Accept: service.Accept, Log: log},
		API:     api.API{Secret: s.apiSecret, Do: service.Do, Locks: db.Locks, Hint: service.Comments.Command, Log: log}.Handler(),
		Queue:   db,
		Version: version(),
		Log:     log,
	}
	scheme := "http"
	if s.certFile != "" {
		cert, err := tls.LoadX509KeyPair(s.certFile, s.keyFile)
		if err != nil {
			return fmt.Errorf("--ssl-cert-file and --ssl-key-file: %w", err)
		}
		scheme, web.TLS = "https", &tls.Config{Certificates: []tls.Certificate{cert}}
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(s.host, strconv.Itoa(s.port)))
	if err != nil {
		return fmt.Errorf("%w; choose another --port", err)
	}
	address := listener.Addr().String()
	log.Info("listening", "address", address, "webhook", strings.TrimSuffix(cmp.Or(s.url, scheme+"://"+address), "/")+"/events",
		"version", version(), "terraform", tool.String())
	return web.Serve(ctx, listener, func(ctx context.Context) error { return db.Work(ctx, service) })
}
