import { type Config, createConfigError } from '../config/load-config.ts'
import { resolvePayShieldSettings } from '../config/resolve-security.ts'
import { assertTranslationPermitted } from '../crypto/pin-block.ts'
import type { IssuerSettings } from '../gateway/issuer.ts'
import { createKeyEncryption } from '../payment-security/key-store.ts'
import { createSecurityServices, type SecurityServices } from '../payment-security/services.ts'
import type { KeyReference, PeerSecuritySettings } from '../payment-security/settings.ts'
import type { Keyring } from '../security/keyring.ts'
import {
  type KeyHandle,
  type KeyUsage,
  KeyUsageError,
  type PayShieldDependencies,
  PayShieldSecurityModule,
  SecurityError,
  type SecurityModule,
  SoftwareSecurityModule,
} from '../security-module/index.ts'
import { assertKeyUsage } from '../security-module/validation.ts'
import type { Store } from '../store/store.ts'

/** The security settings of each issuer or listener, in the order of the configuration. */
type Peers = readonly { readonly security?: PeerSecuritySettings | undefined }[]

/** A peer's configuration key, such as `issuers[0]`, and its settings. */
type SecuredPeer = [key: string, settings: PeerSecuritySettings]

export function createSecurityModule(
  config: Config,
  keyring: Keyring,
  dependencies: PayShieldDependencies,
): SecurityModule {
  const payShield = resolvePayShieldSettings(config)
  return payShield
    ? new PayShieldSecurityModule(payShield, dependencies)
    : new SoftwareSecurityModule(createKeyEncryption(keyring))
}

/** Opens the module, and keeps this node's copy of the keys current. */
export async function openSecurity(
  config: Config,
  dependencies: PayShieldDependencies & { store: Store; keyring: Keyring },
): Promise<SecurityServices & AsyncDisposable> {
  const { keyring, clock } = dependencies
  await using resources = new AsyncDisposableStack()
  const module = createSecurityModule(config, keyring, dependencies)
  resources.defer(() => module.close())
  const services = await createSecurityServices({ ...dependencies, module })
  resources.defer(services.keys.startPolling(clock).stop)
  const opened = resources.move()
  return { ...services, [Symbol.asyncDispose]: () => opened.disposeAsync() }
}

/** Rejects if a key that `peers` name is missing or does not fit its use, or if a PIN translation is forbidden. */
export async function assertKeysUsable(
  config: Config,
  peers: { issuers: Peers; acquirers?: Peers },
  services: SecurityServices,
): Promise<void> {
  const { module, keys } = services
  const issuers = listSecured('issuers', peers.issuers)
  const listeners = listSecured('acquirers', peers.acquirers ?? [])
  await keys.refresh()
  const check = (key: string, assertValid: () => void): void => {
    try {
      assertValid()
    } catch (error) {
      if (!(error instanceof SecurityError)) throw error
      throw createConfigError(config, key, `cannot be used: ${error.message}`)
    }
  }
  assertExchangedKeysUnshared(config, issuers, listeners)
  assertExchangedKeysUnshared(config, listeners, issuers)
  for (const [key, settings] of [...issuers, ...listeners]) {
    const { mac, pin, keyExchange } = settings
    if (keyExchange)
      check(`${key}.keyExchange`, () => findCheckedKey(services, { key: keyExchange.kek }, 'kek'))
    if (pin) check(`${key}.pin`, () => findCheckedKey(services, pin, 'pin', keyExchange?.target === 'pin'))
    if (mac)
      check(`${key}.mac`, () => {
        const handle = findCheckedKey(
          services,
          mac,
          'mac',
          keyExchange?.target === 'mac' && !mac.networkManagement,
        )
        if (handle) module.assertMacSupported({ ...mac, key: handle, settings: mac })
      })
  }
  for (const [listenerKey, { pin: source }] of listeners) {
    for (const [issuerKey, { pin: destination }] of issuers) {
      if (!source || !destination) continue
      check(`${listenerKey}.pin with ${issuerKey}.pin`, () => {
        assertTranslationPermitted(source.format, destination.format)
        const [sourceKey, destinationKey] = [source, destination].map(
          ({ key }) => services.keys.findKey(key)?.current,
        )
        if (!sourceKey || !destinationKey) return
        module.assertTranslationSupported({
          source: { ...source, key: sourceKey },
          destination: { ...destination, key: destinationKey },
        })
      })
    }
  }
}

/**
 * Throws if a reload would move a running issuer to a key that is not stored and that the gateway does not request.
 * A start accepts such a key, since the host may send it; a reload would fail every payment until then.
 */
export function assertExchangedKeysStored(
  config: Config,
  { running, next }: Record<'running' | 'next', readonly IssuerSettings[]>,
  { keys }: SecurityServices,
): void {
  for (const [index, { link, security }] of next.entries()) {
    if (security?.keyExchange === undefined) continue
    const { target, requestAtSignOn, requestIntervalMs } = security.keyExchange
    const name = security[target]?.key ?? ''
    const previous = running.find((issuer) => issuer.link.name === link.name)
    const isChanged = previous !== undefined && previous.security?.[target]?.key !== name
    if (isChanged && !requestAtSignOn && !requestIntervalMs && keys.findKey(name) === undefined)
      throw createConfigError(
        config,
        `issuers[${index}].${target}`,
        `cannot be used: key "${name}" is not in the store; run "key import ${name}", or set keyExchange.requestAtSignOn`,
      )
  }
}

/** Throws if one of `peers` exchanges a key that one of `otherPeers` uses, which would not receive the new key. */
function assertExchangedKeysUnshared(config: Config, peers: SecuredPeer[], otherPeers: SecuredPeer[]): void {
  for (const [key, settings] of peers) {
    if (settings.keyExchange === undefined) continue
    const { target } = settings.keyExchange
    const name = settings[target]?.key
    const [otherKey] = otherPeers.find(([, other]) => other[target]?.key === name) ?? []
    if (otherKey === undefined) continue
    const problem = `it replaces key "${name}", which ${otherKey} also uses; import that key under two names`
    throw createConfigError(config, `${key}.keyExchange`, `cannot be used: ${problem}`)
  }
}

const listSecured = (listKey: string, peers: Peers): SecuredPeer[] =>
  peers.flatMap(({ security }, index) => (security ? [[`${listKey}[${index}]`, security]] : []))

/** Throws SecurityError unless the key has `usage`. A key that `isExchanged` need not be stored yet. */
function findCheckedKey(
  { keys, module }: SecurityServices,
  { key: name, ksnField }: KeyReference,
  usage: KeyUsage,
  isExchanged = false,
): KeyHandle | undefined {
  if (isExchanged && keys.findKey(name) === undefined) return undefined
  const key = keys.requireCurrentKey(name)
  const expectedUsage = ksnField === undefined ? usage : 'bdk'
  if (key.usage !== expectedUsage) {
    const hint = key.usage === 'bdk' && usage !== 'kek' ? ', or a listener with ksnField' : ''
    throw new KeyUsageError(`key "${name}" has usage ${key.usage}; expected usage ${expectedUsage}${hint}`)
  }
  assertKeyUsage(module.type, key, expectedUsage)
  return key
}
