import { isDeepStrictEqual } from 'node:util'
import { type Config, createConfigError, loadConfig } from '../config/load-config.ts'
import type { Gateway } from '../gateway/gateway.ts'
import { type Logger, withRateLimit } from '../runtime/logger.ts'
import { type PeriodicTask, startPeriodicTask } from '../runtime/periodic-task.ts'
import { serializeError } from '../runtime/serialize-error.ts'
import { recordTypes } from '../store/record-types.ts'

interface ReloadControllerOptions {
  /** The configuration that the daemon started with. */
  config: Config
  gateway: Pick<Gateway, 'store' | 'clock'>
  nodeName: string
  log: Logger
  /** Resolves to the listen addresses. Rejects, and changes nothing, if `config` cannot be applied. */
  applyConfig(config: Config): Promise<object>
}

const requestPollMs = 250

/** Reloads the configuration file, one reload at a time, on a call or on an operator's request in the store. */
export class ReloadController {
  readonly #options: ReloadControllerOptions
  #lastReload: Promise<unknown> = Promise.resolve()
  #handledRequestId: string | undefined
  #task: PeriodicTask | undefined
  #isStopped = false

  constructor(options: ReloadControllerOptions) {
    this.#options = options
  }

  async start(): Promise<void> {
    const { gateway, log } = this.#options
    this.#handledRequestId = await this.#readRequestId()
    const errorLog = withRateLimit(log, gateway.clock)
    const onError = (error: unknown): void =>
      errorLog.debug(serializeError(error), 'cannot read the reload request')
    this.#task = startPeriodicTask(gateway.clock, requestPollMs, () => this.#handleRequest(), onError)
  }

  /** Resolves to the reason why nothing was changed, or to null if the file is now in effect. */
  reload(): Promise<string | null> {
    const reloading = this.#lastReload.then(() => this.#applyFile())
    this.#lastReload = reloading
    return reloading
  }

  async stop(): Promise<void> {
    this.#isStopped = true
    await Promise.all([this.#task?.stop(), this.#lastReload])
  }

  async #applyFile(): Promise<string | null> {
    const { config: initialConfig, log, applyConfig } = this.#options
    try {
      if (this.#isStopped) throw new Error('the daemon is stopping')
      const config = loadConfig(initialConfig.path)
      assertReloadable(initialConfig, config)
      log.info(await applyConfig(config), 'configuration reloaded')
      return null
    } catch (error) {
      const problem = (error as Error).message
      log.error({ problem }, 'configuration not reloaded')
      return problem
    }
  }

  async #readRequestId(): Promise<string | undefined> {
    return (await this.#options.gateway.store.queries.findRecord(recordTypes.reloadRequest.name))?.value
  }

  async #handleRequest(): Promise<void> {
    const requestId = await this.#readRequestId()
    if (requestId === undefined || requestId === this.#handledRequestId) return
    const value = { requestId, problem: await this.reload() }
    const name = recordTypes.reloadResult.formatName(this.#options.nodeName)
    await this.#options.gateway.store.transact({ records: [name] }, () => ({
      result: undefined,
      records: [{ name, value }],
    }))
    this.#handledRequestId = requestId
  }
}

/** A change that would be ignored is rejected, so that a successful reload means the whole file is in effect. */
function assertReloadable(running: Config, next: Config): void {
  const [runningValues, nextValues] = [selectRestartValues(running), selectRestartValues(next)]
  const key = Object.keys({ ...runningValues, ...nextValues }).find(
    (name) => !isDeepStrictEqual(runningValues[name], nextValues[name]),
  )
  if (key !== undefined) throw createConfigError(next, key, 'has changed, which needs a restart')
}

function selectRestartValues({
  issuers,
  acquirers,
  logLevel,
  masterKeyFile,
  http,
  admin,
  ...values
}: Config): Record<string, unknown> {
  // Certificates are reloaded, but a server cannot start or stop using TLS, or asking for a client's certificate.
  const describeServer = (section: Config['http']): unknown =>
    section && { ...section, tls: section.tls && { hasCa: section.tls.ca !== undefined } }
  return { ...values, http: describeServer(http), admin: describeServer(admin) }
}
