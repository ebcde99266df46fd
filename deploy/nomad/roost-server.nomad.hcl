# A server on each host whose `roost` meta lists "server". One leads, and the others relay to it.
# The Nomad variable nomad/jobs/roost-server holds `secrets`, `database`, `access_key` and `secret_key`.

variable "program" {
  default = "/usr/bin/roost"
}

variable "bucket" {
  description = "Such as s3://roost/fleet"
  type        = string
}

variable "options" {
  description = "More options of `roost server`, such as --endpoint"
  type        = list(string)
  default     = []
}

job "roost-server" {
  type = "system"

  constraint {
    attribute = "${meta.roost}"
    operator  = "set_contains"
    value     = "server"
  }

  update {
    max_parallel = 1
  }

  group "server" {
    network {
      port "http" {
        static = 7420
      }
      port "fleet" {
        static = 7421
      }
    }

    # A server that has lost the lead ends, and starts again as a follower.
    restart {
      mode     = "delay"
      attempts = 60
      interval = "1m"
      delay    = "1s"
    }

    task "server" {
      driver = "raw_exec"

      config {
        command = var.program
        args = concat([
          "server",
          "--listen", "${NOMAD_ADDR_http}",
          "--fleet-listen", "${NOMAD_ADDR_fleet}",
          "--bucket", var.bucket,
        ], var.options)
      }

      # All that a server's home holds can be made again from the database and the bucket.
      env {
        ROOST_HOME    = "${NOMAD_TASK_DIR}/home"
        ROOST_SECRETS = "${NOMAD_SECRETS_DIR}/secrets.json"
      }

      template {
        destination = "secrets/secrets.json"
        perms       = "600"
        data        = "{{ with nomadVar \"nomad/jobs/roost-server\" }}{{ .secrets }}{{ end }}"
      }

      template {
        destination = "secrets/env"
        perms       = "600"
        env         = true
        data        = <<-ENV
          {{ with nomadVar "nomad/jobs/roost-server" }}
          ROOST_DATABASE={{ .database.Value | toJSON }}
          AWS_ACCESS_KEY_ID={{ .access_key.Value | toJSON }}
          AWS_SECRET_ACCESS_KEY={{ .secret_key.Value | toJSON }}
          {{ end }}
        ENV
      }

      resources {
        memory = 2048
      }
    }
  }
}
