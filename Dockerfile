FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /sluice ./cmd/sluice

FROM hashicorp/terraform:1.15.5 AS terraform

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates curl git openssh-client tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 10001 sluice \
 && install --directory --owner sluice --mode 700 /home/sluice/.atlantis
COPY --from=terraform /bin/terraform /usr/local/bin/
COPY --from=build /sluice /usr/local/bin/

USER 10001
ENV HOME=/home/sluice
VOLUME /home/sluice/.atlantis
EXPOSE 4141
ENTRYPOINT ["tini", "--", "sluice"]
CMD ["server"]
