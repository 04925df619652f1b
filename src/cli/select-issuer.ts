import type { Config } from '../config/load-config.ts'
import type { IssuerConfig } from '../config/schema.ts'

/** The issuer that `--issuer` names. Without `name`, the only one that is configured. */
export function selectIssuer({ issuers, path }: Config, name: string | undefined): IssuerConfig {
  const [selected, another] = issuers.filter((issuer) => name === undefined || issuer.name === name)
  if (selected !== undefined && another === undefined) return selected
  const problem =
    name === undefined ? 'has several issuers, so --issuer is required' : `has no issuer "${name}"`
  throw new Error(`${path} ${problem}; give one of: ${issuers.map((issuer) => issuer.name).join(', ')}`)
}
