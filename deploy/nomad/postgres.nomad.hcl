# One PostgreSQL, for a fleet that has no managed one. It is as durable as its host's disk.
# The Nomad variable nomad/jobs/postgres holds `password`.

variable "programs" {
  description = "The folder of initdb and postgres"
  default     = "/usr/lib/postgresql/15/bin"
}

variable "data" {
  description = "A folder that `user` owns"
  default     = "/var/lib/postgresql/roost"
}

variable "user" {
  default = "postgres"
}

job "postgres" {
  constraint {
    attribute = "${meta.roost}"
    operator  = "set_contains"
    value     = "storage"
  }

  group "postgres" {
    restart {
      mode     = "delay"
      attempts = 30
      interval = "1m"
      delay    = "1s"
    }

    task "postgres" {
      driver = "raw_exec"
      user   = var.user
      # PostgreSQL's signal for a shutdown that does not wait for clients.
      kill_signal  = "SIGINT"
      kill_timeout = "30s"

      config {
        command = "/bin/bash"
        args    = ["${NOMAD_TASK_DIR}/start"]
      }

      env {
        PROGRAMS = var.programs
        DATA     = var.data
      }

      template {
        destination = "secrets/env"
        perms       = "600"
        env         = true
        data        = "PASSWORD={{ with nomadVar \"nomad/jobs/postgres\" }}{{ .password.Value | toJSON }}{{ end }}"
      }

      template {
        destination = "local/start"
        data        = <<-SH
          set -eu
          if [ ! -d "$DATA/db" ]; then
            rm -rf "$DATA/new"
            "$PROGRAMS/initdb" -D "$DATA/new" -U roost -E UTF8 --locale C -A scram-sha-256 --pwfile <(echo "$PASSWORD")
            echo 'CREATE DATABASE roost' | "$PROGRAMS/postgres" --single -D "$DATA/new" postgres
            echo 'host roost roost all scram-sha-256' >"$DATA/new/pg_hba.conf"
            mv "$DATA/new" "$DATA/db"
          fi
          exec "$PROGRAMS/postgres" -D "$DATA/db" -h '*' -k ''
        SH
      }

      resources {
        memory = 1024
      }
    }
  }
}
