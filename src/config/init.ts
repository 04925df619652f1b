import { existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { generateKeyHex } from '../security/keyring.ts'

const template = `# Autorizador. Relative paths start at this file. Every key is in docs/configuration.md.

dataDir: ./data

# Back this file up, apart from the data: without it the store cannot be opened.
# AUTORIZADOR_MASTER_KEY, when set, is used instead.
masterKeyFile: ./master.key

# Merchants' API, /health, /ready and /openapi.json. Off loopback it needs tls, or behindTlsProxy: true.
http: { host: 127.0.0.1, port: 8080 }

# The console and /metrics; off when absent.
# admin: { host: 127.0.0.1, port: 8081 }

issuers:
  # "autorizador sim" listens here.
  - name: main
    host: 127.0.0.1
    port: 8583
    # How a reversal is confirmed: inquiry (an 0600), totals (an 0500) or statement ("autorizador reconcile").
    confirm: inquiry
    # A host or failover address off loopback requires the next two keys.
    # The institution id (DE32) that the host assigned to you.
    # acquirerId: "00123456"
    # 0200 authorizes and posts a purchase. On most hosts an 0100 alone authorizes and posts nothing:
    # use 0100 only if the host posts it or you clear purchases separately.
    # purchaseMti: "0200"
    connections: 4
    # A built-in dialect, a dialect file or a jPOS packager. For a host profile, see docs/connect-a-host.md.
    dialect: iso87-ascii
    # How long after a timeout "no record" is accepted as proof.
    quietMs: 30000
    # The delay before one more inquiry for an operation that had no response.
    recheckMs: 3600000

# Raw ISO 8583 listeners, one for each acquirer. Add its client first: autorizador client add bank-a
# acquirers:
#   - { client: bank-a, host: 127.0.0.1, port: 9583, deadlineMs: 2500 }

# Several nodes share one PostgreSQL instead of a SQLite file each.
# postgres: postgresql://autorizador@localhost/autorizador
`

const configFileName = 'autorizador.yaml'

/** Never overwrites: a store cannot be opened without its master key. */
export function initDirectory(directory: string): { config: string; masterKey: string } {
  const files = { config: join(directory, configFileName), masterKey: join(directory, 'master.key') }
  const existing = Object.values(files).find((path) => existsSync(path))
  if (existing !== undefined) throw new Error(`${existing} already exists; choose another directory`)
  mkdirSync(directory, { recursive: true })
  writeFileSync(files.masterKey, `${generateKeyHex()}\n`, { flag: 'wx', mode: 0o600, flush: true })
  writeFileSync(files.config, template, { flag: 'wx', mode: 0o600 })
  return files
}
