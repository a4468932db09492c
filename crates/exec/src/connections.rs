//! The kernel's count of the connections that a command without network could not make.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedConnections {
    /// TCP connections to a loopback port on which nothing listened.
    pub local: u64,
    /// Attempts to reach another machine or a name server.
    pub outside: u64,
}

impl FailedConnections {
    /// Reads `/proc/net/snmp`, where each protocol has a line of names and then a line of values.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub(crate) fn from_snmp(text: &str) -> Option<Self> {
        let counter = |protocol: &str, name: &str| {
            let mut lines = text.lines().filter_map(|line| line.strip_prefix(protocol));
            let mut columns = lines.next()?.split(' ').zip(lines.next()?.split(' '));
            columns.find(|(column, _)| *column == name)?.1.parse::<u64>().ok()
        };
        // A query to a name server on loopback, such as systemd's, ends at a closed UDP port.
        let outside = counter("Ip:", "OutNoRoutes")?.saturating_add(counter("Udp:", "NoPorts")?);
        Some(Self { local: counter("Tcp:", "AttemptFails")?, outside })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_are_found_by_name_and_a_missing_one_gives_no_count() {
        let text = "Ip: InReceives OutNoRoutes\nIp: 9 2\nTcp: AttemptFails InSegs\nTcp: 3 9\n\
                    Udp: NoPorts\nUdp: 4\nUdpLite: NoPorts\nUdpLite: 9\n";
        let expected = FailedConnections { local: 3, outside: 6 };
        assert_eq!(FailedConnections::from_snmp(text), Some(expected));
        assert_eq!(FailedConnections::from_snmp(&text.replace("Attempt", "")), None);
    }
}
