import { defaultMacLength } from '../crypto/mac.ts'
import type { Field } from '../iso/codec/field.ts'
import { MacField } from '../iso/mac-field.ts'
import type { PeerSecuritySettings } from '../payment-security/settings.ts'
import { keyExchangeDefaults, pinBlockField } from '../profiles/security-fields.ts'
import { ProfileError } from '../profiles/settings.ts'
import type { PayShieldSettings } from '../security-module/index.ts'
import { assertValidAddresses } from './connection-settings.ts'
import { type Config, createConfigError } from './load-config.ts'
import { findOrigin } from './profile-files.ts'
import type { ResolvedProfile } from './resolve-profile.ts'
import { loadTlsOptions } from './tls-settings.ts'

const payShieldLimit =
  'but the payshield module supports only TDES keys, PIN formats 0, 1 and 3, and iso9797-1 and iso9797-3 MACs'

/** Undefined for the software module. */
export function resolvePayShieldSettings(config: Config): PayShieldSettings | undefined {
  const {
    type = 'software',
    host,
    port,
    failover = [],
    tls,
    connections,
    headerLength,
    timeoutMs,
  } = config.securityModule ?? {}
  if (type === 'software') {
    if (host === undefined && port === undefined) return undefined
    throw createConfigError(config, 'securityModule.type', 'is software, which has no host or port')
  }
  if (host === undefined || port === undefined)
    throw createConfigError(config, 'securityModule', 'is a payshield, so it needs a host and a port')
  assertValidAddresses(config, 'securityModule', host, failover)
  return {
    headerLength,
    timeoutMs,
    addresses: [{ host, port }, ...failover],
    connectionCount: connections,
    tls: loadTlsOptions(config, 'securityModule', tls),
  }
}

/** Undefined if the issuer, or the listener of `clientName`, has no `mac`, `pin` or `keyExchange`. */
export function resolvePeerSecurity(
  config: Config,
  resolved: ResolvedProfile,
  clientName?: string,
): PeerSecuritySettings | undefined {
  const { mac, pin, keyExchange } = resolved.values
  if (!mac && !pin && !keyExchange) return undefined
  if (pin && config.securityModule === undefined) {
    const fix = 'set it to a payshield, since PCI PIN requires an HSM, or explicitly to { type: software }'
    throw new ProfileError(findOrigin(resolved.layers, 'pin'), `needs securityModule; ${fix}`)
  }
  const { dialect, edition, networkResponseCodes } = resolved.settings
  const target = keyExchange && (keyExchange.target ?? 'pin')
  const getTerminalOwner = (section: string) => (section === target ? clientName : undefined)
  const settings: PeerSecuritySettings = {
    dialect,
    mac: mac && { length: defaultMacLength, ...mac, terminalOwner: getTerminalOwner('mac') },
    pin: pin && { format: 0, ...pin, terminalOwner: getTerminalOwner('pin') },
    keyExchange: keyExchange && {
      ...keyExchangeDefaults[edition],
      target: 'pin',
      format: 'ecb',
      acceptedCode: networkResponseCodes.accepted[0] ?? '',
      ...keyExchange,
    },
  }
  const isListener = clientName !== undefined
  const problems = {
    mac: findKsnProblem(settings, 'mac', isListener) ?? findMacProblem(settings),
    pin: findKsnProblem(settings, 'pin', isListener) ?? findPinProblem(settings),
    keyExchange: findKeyExchangeProblem(settings, isListener, Object.values(resolved.settings.networkCodes)),
  }
  if (config.securityModule?.type === 'payshield') {
    if (settings.pin?.format === 4) problems.pin = `has format 4, ${payShieldLimit}`
    if (mac && !mac.algorithm.startsWith('iso9797'))
      problems.mac = `has algorithm ${mac.algorithm}, ${payShieldLimit}`
  }
  for (const key of ['mac', 'pin', 'keyExchange'] as const)
    if (problems[key]) throw new ProfileError(findOrigin(resolved.layers, key), problems[key])
  return settings
}

function findKsnProblem(
  settings: PeerSecuritySettings,
  key: 'mac' | 'pin',
  isListener: boolean,
): string | undefined {
  const ksnField = settings[key]?.ksnField
  if (ksnField === undefined) return undefined
  if (!isListener) return 'has ksnField, but DUKPT applies only to listeners; remove it'
  return settings.dialect.fields[ksnField] ? undefined : `has ksnField ${ksnField}, which the dialect lacks`
}

function findMacProblem({ mac, dialect }: PeerSecuritySettings): string | undefined {
  if (mac === undefined) return undefined
  if (mac.fields?.length === 0) return 'has an empty list of fields; remove it to cover the whole message'
  const invalidField = mac.fields?.find(
    (number) => number !== 0 && (!dialect.fields[number] || number % 64 === 0),
  )
  if (invalidField !== undefined)
    return `has ${invalidField} in fields, which is not a data field of the dialect`
  try {
    new MacField(dialect, mac).assertFitsDialect()
    return undefined
  } catch (error) {
    return `does not fit the dialect (${(error as Error).message}); change length, encoding or the dialect`
  }
}

function findPinProblem({ pin, dialect }: PeerSecuritySettings): string | undefined {
  if (pin === undefined) return undefined
  const digitCount = pin.format === 4 ? 32 : 16
  if (acceptsLength(dialect.fields[pinBlockField], digitCount)) return undefined
  return `has format ${pin.format}, whose block needs ${digitCount / 2} bytes in DE${pinBlockField}; define that length in the dialect`
}

const acceptsLength = (field: Field | undefined, length: number): boolean =>
  field !== undefined && (field.prefix === 0 ? field.characters === length : field.characters >= length)

function findKeyExchangeProblem(
  settings: PeerSecuritySettings,
  isListener: boolean,
  networkCodes: readonly string[],
): string | undefined {
  const { keyExchange, dialect } = settings
  if (keyExchange === undefined) return undefined
  const { target, field, code, codeField, format, requestAtSignOn, requestIntervalMs } = keyExchange
  if (settings[target] === undefined) return `has target ${target}, so it needs a ${target} section beside it`
  if (settings[target].ksnField !== undefined)
    return `has target ${target}, but a DUKPT key is never exchanged`
  if (isListener && (requestAtSignOn || requestIntervalMs))
    return 'has requestAtSignOn or requestIntervalMs, which apply only to issuers'
  if (networkCodes.includes(code)) return `has code ${code}, which networkCodes uses too`
  if (!acceptsLength(dialect.fields[codeField], code.length))
    return `has code ${code}, which does not fit codeField ${codeField}`
  const minLength = format === 'ecb' ? 38 : 80
  const { type, length = 0 } = dialect.fields[field] ?? {}
  // A binary field holds the text of a key block, but the bytes of an ECB key and its KCV.
  const minFieldLength = type === 'b' && format === 'ecb' ? minLength / 2 : minLength
  if (type !== 'n' && length >= minFieldLength) return undefined
  const unit = type === 'b' ? 'bytes' : 'letters and digits'
  return `has field ${field}, which must hold at least ${minFieldLength} ${unit}; define it so in the dialect`
}
