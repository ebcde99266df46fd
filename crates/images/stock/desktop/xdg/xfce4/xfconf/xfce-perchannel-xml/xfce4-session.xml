<?xml version="1.0" encoding="UTF-8"?>
<!-- Debian's session, without the agents for keys and the file manager's daemon, and in two steps for five. -->
<channel name="xfce4-session" version="1.0">
  <property name="startup" type="empty">
    <property name="gpg-agent" type="empty">
      <property name="enabled" type="bool" value="false"/>
    </property>
    <property name="ssh-agent" type="empty">
      <property name="enabled" type="bool" value="false"/>
    </property>
  </property>
  <property name="sessions" type="empty">
    <property name="Failsafe" type="empty">
      <property name="Count" type="int" value="4"/>
      <property name="Client1_Priority" type="int" value="15"/>
      <property name="Client3_Command" type="array">
        <value type="string" value="xfdesktop"/>
      </property>
      <property name="Client3_Priority" type="int" value="25"/>
    </property>
  </property>
</channel>
