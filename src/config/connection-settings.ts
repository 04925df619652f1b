import { isIPv6 } from 'node:net'
import { type LinkSettings, linkDefaults } from '../link/settings.ts'
import { type Address, createAddressMatcher, isLoopback } from '../runtime/network.ts'
import { type Config, createConfigError, withConfigKey } from './load-config.ts'
import type { IssuerConfig } from './schema.ts'

export const loopback = '127.0.0.1'

type ConnectionSettings = Pick<LinkSettings, 'addresses' | 'connections'> & { listen: Address | undefined }

/** Which side initiates the connections of `issuer`, and at which addresses. */
export function resolveConnectionSettings(
  config: Config,
  key: string,
  issuer: IssuerConfig,
): ConnectionSettings {
  const { host, port, failover, listen, allow, tls } = issuer
  const rejectKeys = (values: Record<string, unknown>, problem: string): void => {
    for (const [name, value] of Object.entries(values))
      if (value !== undefined) throw createConfigError(config, `${key}.${name}`, problem)
  }
  if (listen) {
    rejectKeys(
      { host, port, failover, 'tls.servername': tls?.servername },
      'does not apply with listen, where the host connects to the gateway; remove one of the two',
    )
    const address = { host: listen.host ?? loopback, port: listen.port }
    assertValidHost(config, `${key}.listen`, address.host)
    assertListenerAccess(config, key, address.host, issuer)
    if (tls && tls.cert === undefined)
      throw createConfigError(
        config,
        `${key}.tls`,
        'needs cert and key, since listen makes the gateway the TLS server',
      )
    return { addresses: [], listen: address, connections: issuer.connections ?? 1 }
  }
  if (host === undefined || port === undefined) {
    const problem = 'is missing; give host and port, or listen if the host connects to the gateway'
    throw createConfigError(config, `${key}.${host === undefined ? 'host' : 'port'}`, problem)
  }
  rejectKeys(
    { allow, 'tls.peerNames': tls?.peerNames, 'tls.peerFingerprints': tls?.peerFingerprints },
    'applies only with listen; remove it',
  )
  assertValidAddresses(config, key, host, failover)
  return {
    addresses: [{ host, port }, ...(failover ?? [])],
    listen: undefined,
    connections: issuer.connections ?? linkDefaults.connections,
  }
}

export function assertValidAddresses(
  config: Config,
  key: string,
  host: string,
  failover: readonly Address[] = [],
): void {
  assertValidHost(config, key, host)
  for (const [index, address] of failover.entries())
    assertValidHost(config, `${key}.failover[${index}]`, address.host)
}

export function assertValidHost(config: Config, key: string, host: string): void {
  if (isIPv6(host) || /^[\w.-]+$/.test(host)) return
  throw createConfigError(
    config,
    `${key}.host`,
    'must be a host name or an IP address alone; the port goes in port',
  )
}

/** An ISO listener has no other authentication, so off loopback it must restrict its peers. */
export function assertListenerAccess(
  config: Config,
  key: string,
  host: string,
  { allow, tls }: Pick<IssuerConfig, 'allow' | 'tls'>,
): void {
  if (allow?.length === 0)
    throw createConfigError(
      config,
      `${key}.allow`,
      'is empty, so no peer could connect; list addresses, or remove it',
    )
  if (!isLoopback(host) && tls?.ca === undefined && allow === undefined)
    throw createConfigError(
      config,
      key,
      'listens off loopback, so it needs mutual TLS (tls.ca) or an allow list (allow)',
    )
  if (allow) withConfigKey(config, `${key}.allow`, () => createAddressMatcher(allow))
}
