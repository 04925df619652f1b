import { createKeyEncryption, saveKey } from '../../src/payment-security/key-store.ts'
import { createSecurityServices } from '../../src/payment-security/services.ts'
import { keyExchangeDefaults } from '../../src/profiles/security-fields.ts'
import { ModuleUnavailableError, SoftwareSecurityModule } from '../../src/security-module/index.ts'
import { keys } from '../payment-security/support.ts'
import type { ProcessInstance, SimulationEnvironment } from './environment.ts'
import { TerminalSecurity } from './terminal-security.ts'

const algorithm = 'iso9797-3'

/** MACs on both sides and PIN translation, with key changes and outages of the security module. */
export class SimulatedSecurity {
  readonly simulatorOptions
  readonly terminal: TerminalSecurity
  readonly #environment: SimulationEnvironment
  readonly #keyring
  /** Each issuer changes its key once in a run, since a late response from two keys ago cannot be verified. */
  readonly #issuersWithNewKey = new Set()
  #outageEndMs = 0

  constructor(environment: SimulationEnvironment, keyring) {
    this.#environment = environment
    this.#keyring = keyring
    this.terminal = new TerminalSecurity(environment)
    this.simulatorOptions = {
      mac: { algorithm, key: keys['bank-mac'].hex },
      pin: { key: keys['bank-pin'].hex },
      keyExchange: { kek: keys['bank-zmk'].hex, target: environment.rng.pickItem(['mac', 'pin']) },
    }
  }

  async importKeys(store, issuerPorts: number[]) {
    const module = new SoftwareSecurityModule(createKeyEncryption(this.#keyring))
    for (const [name, { usage, hex }] of [
      ...['bank-zmk', ...this.terminal.keyNames].map((name) => [name, keys[name]]),
      ...issuerPorts.map((port) => [`mac-${port}`, keys['bank-mac']]),
      ...issuerPorts.map((port) => [`pin-${port}`, keys['bank-pin']]),
    ]) {
      const source = { type: 'components', components: [Buffer.from(hex, 'hex')] }
      const handle = await module.importKey({ usage, algorithm: 'tdes' }, source)
      await saveKey(store, { actor: 'simulation', action: 'key import', name, handle })
    }
  }

  getIssuerSettings(port: number) {
    const { dialect, edition, networkResponseCodes } = this.#environment.host.resolved.settings
    const [acceptedCode] = networkResponseCodes.accepted
    return {
      dialect,
      mac: { algorithm, key: `mac-${port}`, length: 8 },
      pin: { key: `pin-${port}`, format: 0 },
      keyExchange: {
        ...keyExchangeDefaults[edition],
        kek: 'bank-zmk',
        target: this.simulatorOptions.keyExchange.target,
        format: 'ecb',
        acceptedCode,
      },
    }
  }

  async startServices(instance: ProcessInstance, store, log) {
    const module = new SoftwareSecurityModule(createKeyEncryption(this.#keyring))
    module.isAvailable = () => this.#environment.timeline.nowMs >= this.#outageEndMs
    for (const name of ['generateMac', 'verifyMac', 'translatePin', 'importKey']) {
      const runOperation = module[name].bind(module)
      module[name] = async (...args) => {
        if (module.isAvailable()) return runOperation(...args)
        // A response that cannot be verified is lost, as in a crash.
        this.#environment.lastFailureAtMs = this.#environment.timeline.nowMs
        throw new ModuleUnavailableError('SIMULATED outage')
      }
    }
    const services = await createSecurityServices({ module, store, clock: instance, log })
    services.keys.startPolling(instance)
    return services
  }

  async injectFaults(issuers) {
    const environment = this.#environment
    const { rng, timeline } = environment
    while (environment.areFaultsEnabled) {
      if (environment.shouldInject('security module unavailable'))
        this.#outageEndMs = timeline.nowMs + rng.nextLogUniform(4000)
      const issuer = rng.pickItem(issuers)
      if (!this.#issuersWithNewKey.has(issuer) && environment.shouldInject('key changed by the host'))
        this.#changeKey(issuer)
      await timeline.sleep(rng.nextInteger(1, 200))
    }
  }

  async #changeKey(issuer) {
    const { isAccepted } = await issuer.changeKey()
    if (isAccepted) this.#issuersWithNewKey.add(issuer)
    this.#environment.countOutcome(`key change ${isAccepted ? 'acknowledged' : 'not acknowledged'}`)
  }
}
