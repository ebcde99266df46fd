# One MinIO with the bucket `roost`, for a fleet that has no other S3. It is as durable as its host's disk.
# The Nomad variable nomad/jobs/minio holds `access_key` and `secret_key`.

variable "program" {
  default = "/usr/local/bin/minio"
}

variable "data" {
  default = "/var/lib/minio"
}

job "minio" {
  constraint {
    attribute = "${meta.roost}"
    operator  = "set_contains"
    value     = "storage"
  }

  group "minio" {
    restart {
      mode     = "delay"
      attempts = 30
      interval = "1m"
      delay    = "1s"
    }

    task "minio" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-ec", "mkdir -p \"$1/roost\"; exec \"$0\" server --address :9000 \"$1\"", var.program, var.data]
      }

      env {
        MINIO_BROWSER = "off"
        MINIO_UPDATE  = "off"
      }

      template {
        destination = "secrets/env"
        perms       = "600"
        env         = true
        data        = <<-ENV
          {{ with nomadVar "nomad/jobs/minio" }}
          MINIO_ROOT_USER={{ .access_key.Value | toJSON }}
          MINIO_ROOT_PASSWORD={{ .secret_key.Value | toJSON }}
          {{ end }}
        ENV
      }

      resources {
        memory = 2048
      }
    }
  }
}
