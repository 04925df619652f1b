import { startAcquirerServer } from '../../src/acquirer/server.ts'
import { resolveProfile } from '../../src/config/resolve-profile.ts'
import { Gateway } from '../../src/gateway/gateway.ts'
import type { IssuerSettings } from '../../src/gateway/issuer.ts'
import { ListenerProfile } from '../../src/profiles/listener-profile.ts'
import { silentLogger } from '../../src/runtime/logger.ts'
import { serializeError } from '../../src/runtime/serialize-error.ts'
import type { Keyring } from '../../src/security/keyring.ts'
import { StoreUnavailableError } from '../../src/store/driver.ts'
import { Store } from '../../src/store/store.ts'
import type { Disk } from './disk.ts'
import { ProcessInstance, type SimulationEnvironment } from './environment.ts'
import { createRouteDispatcher, type HttpRequest, type HttpResponse } from './http.ts'
import { type SimulatedNetwork, wire } from './network.ts'
import type { SimulatedSecurity } from './security.ts'
import { injectOverload } from './shedding.ts'
import type { WebhookEndpoint } from './webhook.ts'

export interface NodeOptions {
  environment: SimulationEnvironment
  network: SimulatedNetwork
  disk: Disk
  keyring: Keyring
  webhookEndpoint: WebhookEndpoint
  security: SimulatedSecurity | undefined
  /** The configuration, which is read at each start. */
  getIssuerSettings(): IssuerSettings[]
}

const listenerProfile = new ListenerProfile({
  ...resolveProfile('iso87', '.').settings,
  dialect: wire.dialect,
})

export const acquirerName = 'bank'

const stopTimeoutMs = 60_000

/** A host that runs a gateway process, and restarts it whenever it terminates. */
export class Node {
  readonly port: number
  readonly acceptsPartial: boolean
  instance: ProcessInstance
  readonly #options: NodeOptions
  #running: { serve; stop(): Promise<void> } | undefined

  constructor(options: NodeOptions, port: number) {
    this.#options = options
    this.port = port
    this.acceptsPartial = options.environment.rng.nextBoolean(0.5)
    this.#startInstance()
  }

  /** Undefined when the connection is refused or breaks. */
  sendRequest(request: HttpRequest): Promise<HttpResponse | undefined> {
    const { instance } = this
    const { promise, resolve } = Promise.withResolvers<HttpResponse | undefined>()
    const complete = (response?: HttpResponse) => {
      instance.terminationListeners.delete(complete)
      resolve(response)
    }
    const respond = (response: HttpResponse) => {
      if (instance.passCrashPoint('crash before a write')) complete(response)
      instance.passCrashPoint('crash after a write')
    }
    if (instance.isTerminated) complete()
    instance.terminationListeners.add(complete)
    instance.setImmediate(() => (this.#running ? this.#running.serve(request, respond) : complete()))
    return promise
  }

  /** As on SIGTERM. */
  async restart() {
    const { instance } = this
    const running = this.#running
    if (running === undefined) return
    this.#running = undefined
    instance.setTimeout(stopTimeoutMs, () =>
      this.#options.environment.reportViolation('shutdown timed out', `node ${this.port}`),
    )
    await running.stop()
    instance.terminate()
  }

  #startInstance() {
    const { environment } = this.#options
    const instance = new ProcessInstance(environment)
    this.instance = instance
    instance.terminationListeners.add(() => {
      this.#running = undefined
      environment.timeline.setTimeout(environment.rng.nextLogUniform(3000), () => this.#startInstance())
    })
    this.#startGateway(instance).catch((error) => {
      this.#onError(error)
      instance.terminate()
    })
  }

  async #startGateway(instance: ProcessInstance) {
    const { environment, disk, keyring, webhookEndpoint } = this.#options
    const network = this.#options.network.bindToProcess(instance)
    const log = { ...silentLogger, error: (fields, message) => this.#onLogged(fields, message) }
    const store = new Store(disk.bindToProcess(instance), instance)
    const security = await this.#options.security?.startServices(instance, store, log)
    const gateway = new Gateway({
      nodeName: String(this.port),
      issuers: this.#options.getIssuerSettings(),
      store,
      security,
      keyring,
      clock: instance,
      network,
      post: (delivery) => webhookEndpoint.post(instance, delivery),
      log,
    })
    injectOverload(environment, instance, gateway)
    environment.writeTrace(`node ${this.port} starts`)
    await gateway.start()
    const address = { host: 'gateway', port: this.port }
    const settings = {
      client: acquirerName,
      address,
      wire,
      profile: listenerProfile,
      acceptsPartial: this.acceptsPartial,
      security: this.#options.security?.terminal.listenerSettings,
    }
    const listener = await startAcquirerServer(gateway.payments, settings, { network, log, security })
    const serve = await createRouteDispatcher(gateway.payments, (error) => this.#onError(error))
    if (!instance.isTerminated)
      this.#running = { serve, stop: () => listener.close().then(() => gateway.stop()) }
  }

  #onError(error: unknown) {
    if (!(error instanceof StoreUnavailableError)) this.#onLogged(serializeError(error), String(error))
  }

  #onLogged(fields, message: string) {
    // A frozen process can miss a deadline while it waits for the security module.
    if (/SIMULATED|the deadline passed before the module/.test(fields.problem)) return
    this.#options.environment.reportViolation('unexpected error', `${message} ${JSON.stringify(fields)}`)
  }
}
