// Package server is Sluice's HTTP face: its routes, start and shutdown.
package server

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/gorilla/mux"
)

// Queue is the stored work behind the routes.
type Queue interface {
	Ping(ctx context.Context) error
	Running() int
}

// Server holds what the routes need.
type Server struct {
	Events  http.Handler // POST /events
	API     http.Handler // everything below /api/
	Queue   Queue
	Version string
	TLS     *tls.Config // nil for plain HTTP
	Log     *slog.Logger
}

// Serve answers requests and runs work, until ctx ends and work has returned.
// In between it still stores webhooks, which a forge would not send again.
func (s Server) Serve(ctx context.Context, l net.Listener, work func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	web := &http.Server{
		Handler:           s.routes(ctx),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
	}
	if s.TLS != nil {
		l = tls.NewListener(l, s.TLS)
	}
	served := make(chan error, 1)
	go func() {
		defer stop()
		served <- web.Serve(l)
	}()
	err := work(ctx)

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if web.Shutdown(last) != nil {
		_ = web.Close() // an API call that waits for a command that stays queued
	}
	if serveErr := <-served; !errors.Is(serveErr, http.ErrServerClosed) {
		err = errors.Join(err, serveErr)
	}
	return err
}

func (s Server) routes(running context.Context) http.Handler {
	type health struct {
		Status string `json:"status"`
	}
	r := mux.NewRouter()
	r.Handle("/events", s.Events).Methods(http.MethodPost)
	r.PathPrefix("/api/").Handler(s.API)

	get := r.Methods(http.MethodGet, http.MethodHead).Subrouter()
	get.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, health{"ok"}) })
	get.HandleFunc("/readyz", func(w http.ResponseWriter, req *http.Request) {
		if err := s.Queue.Ping(req.Context()); err != nil {
			s.Log.Error("the database does not answer", "error", err)
			reply(w, http.StatusServiceUnavailable, health{"the database does not answer"})
			return
		}
		reply(w, http.StatusOK, health{"ok"})
	})
	get.HandleFunc("/status", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, struct {
			ShuttingDown bool   `json:"shutting_down"`
			InProgress   int    `json:"in_progress_operations"`
			Version      string `json:"version"`
		}{running.Err() != nil, s.Queue.Running(), s.Version})
	})
	return r
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}
