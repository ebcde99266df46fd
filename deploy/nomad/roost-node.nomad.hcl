# A node on each host whose `roost` meta lists "node".
# The Nomad variable nomad/jobs/roost-node holds `token`, from `roost nodes token`. Only a node's first start reads it.

variable "program" {
  default = "/usr/bin/roost"
}

variable "servers" {
  description = "Each server's HOST:PORT for nodes"
  type        = list(string)
}

variable "home" {
  description = "On the host's own disk, so that the node's identity and computers outlast an allocation"
  default     = "/var/lib/roost-node"
}

variable "cache" {
  default = "/var/cache/roost"
}

variable "backend" {
  default = "auto"
}

variable "memory" {
  description = "In MiB. Under version 1 of cgroups this limits the node's computers too"
  default     = 8192
}

job "roost-node" {
  type = "system"

  constraint {
    attribute = "${meta.roost}"
    operator  = "set_contains"
    value     = "node"
  }

  update {
    max_parallel = 1
  }

  group "node" {
    restart {
      mode     = "delay"
      attempts = 60
      interval = "1m"
      delay    = "1s"
    }

    task "node" {
      driver       = "raw_exec"
      kill_signal  = "SIGTERM"
      kill_timeout = "30s"

      config {
        command = var.program
        args    = ["node", "--name", "${node.unique.name}", "--backend", var.backend]
      }

      env {
        ROOST_HOME    = var.home
        ROOST_CACHE   = var.cache
        ROOST_SERVERS = join(",", var.servers)
      }

      template {
        destination = "secrets/env"
        perms       = "600"
        env         = true
        # A new token is for new nodes, and is no reason to restart this one.
        change_mode = "noop"
        data        = "ROOST_JOIN={{ with nomadVar \"nomad/jobs/roost-node\" }}{{ .token.Value | toJSON }}{{ end }}"
      }

      resources {
        memory = var.memory
      }
    }
  }
}
