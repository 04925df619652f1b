import { type Address, formatAddress } from '../runtime/network.ts'
import { type Config, createConfigError } from './load-config.ts'
import { resolveIssuerSettings } from './resolve-issuers.ts'
import { resolveAcquirerSettings, resolveHttpSettings } from './resolve-listeners.ts'
import { resolvePayShieldSettings } from './resolve-security.ts'
import { resolveStatementIssuers } from './resolve-statements.ts'

/** Loads and validates every profile, dialect and certificate that `config` names. Opens no store or socket. */
export function resolveDaemonSettings(config: Config) {
  const issuers = resolveIssuerSettings(config)
  const acquirers = resolveAcquirerSettings(config)
  const http = resolveHttpSettings(config, 'http')
  const admin = config.admin && resolveHttpSettings(config, 'admin')
  assertDistinctAddresses(config, [
    ['http', http.address],
    ['admin', admin?.address],
    ...acquirers.map(({ address }, index) => [`acquirers[${index}]`, address] as const),
    ...issuers.map(({ link }, index) => [`issuers[${index}].listen`, link.listen] as const),
  ])
  resolveStatementIssuers(config)
  return { issuers, acquirers, http, admin, payShield: resolvePayShieldSettings(config) }
}

function assertDistinctAddresses(
  config: Config,
  listeners: (readonly [key: string, Address | undefined])[],
): void {
  const keysByAddress = new Map<string, string>()
  for (const [key, address] of listeners) {
    if (address === undefined || address.port === 0) continue
    const firstKey = keysByAddress.getOrInsert(formatAddress(address), key)
    if (firstKey !== key)
      throw createConfigError(
        config,
        key,
        `cannot listen on ${formatAddress(address)}, as ${firstKey} does; choose another port`,
      )
  }
}
